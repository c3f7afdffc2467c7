package engine

import (
	"context"
	"encoding/json"
	"regexp"
	"strconv"

	"github.com/warmgate/warmgate/inference"
)

// Settings are the start-up settings that an engine reports. Values are JSON scalars.
type Settings map[string]any

// These are the settings that a plan can set. They have SGLang's names, whatever the engine.
const (
	ContextLength     = "context_length"
	TensorParallel    = "tp_size"
	MemoryUtilization = "mem_fraction_static"
	MaxSeqs           = "max_running_requests"
	Revision          = "revision"
)

// These map an engine's name for a setting to ours. Only the settings listed here are read, because SGLang's reply
// also holds its API keys.
var (
	sglangSettings = sameNames(ContextLength, TensorParallel, MemoryUtilization, MaxSeqs, Revision,
		"dp_size", "pp_size", "ep_size", "dtype", "quantization", "kv_cache_dtype", "page_size", "chunked_prefill_size",
		"attention_backend", "reasoning_parser", "tool_call_parser", "speculative_algorithm", "speculative_num_draft_tokens",
		"mamba_radix_cache_strategy", "disable_overlap_schedule", "disable_radix_cache", "skip_server_warmup")
	vllmSettings = map[string]string{
		"gpu_memory_utilization": MemoryUtilization, "cache_dtype": "kv_cache_dtype", "block_size": "page_size",
		"enable_prefix_caching": "enable_prefix_caching", "sliding_window": "sliding_window",
	}
	trtllmSettings   = map[string]string{"tokens_per_block": "page_size", "max_batch_size": MaxSeqs}
	llamaCppSettings = map[string]string{"total_slots": MaxSeqs}
)

func sameNames(names ...string) map[string]string {
	m := map[string]string{}
	for _, name := range names {
		m[name] = name
	}
	return m
}

// snapshot matches a path into the Hugging Face cache, which names its commit.
var snapshot = regexp.MustCompile(`/snapshots/([0-9a-f]{40})(/|$)`)

// Settings asks an engine for the settings with which it serves m. Those that it does not report are left out.
func (c Client) Settings(ctx context.Context, kind inference.Engine, m Model) (Settings, error) {
	var (
		reported map[string]any
		names    map[string]string
		err      error
	)
	settings := Settings{}
	switch kind {
	case inference.VLLM:
		var labels map[string]string
		labels, _, err = c.vllmCacheConfig(ctx)
		names = vllmSettings
		reported = map[string]any{}
		for name, text := range labels {
			reported[name] = fromPython(text)
		}
	case inference.SGLang:
		names = sglangSettings
		_, err = c.get(ctx, "/server_info", &reported)
	case inference.TRTLLM:
		names = trtllmSettings
		_, err = c.get(ctx, "/server_info", &reported)
	case inference.LlamaCpp:
		names = llamaCppSettings
		_, err = c.get(ctx, "/props", &reported)
		if defaults, _ := reported["default_generation_settings"].(map[string]any); defaults != nil {
			settings.set(ContextLength, defaults["n_ctx"])
		}
	}
	for theirs, ours := range names {
		if value, ok := reported[theirs]; ok {
			settings.set(ours, value)
		}
	}
	if length := m.ContextLength(); length > 0 {
		settings[ContextLength] = float64(length)
	}
	if commit := snapshot.FindStringSubmatch(m.Root); commit != nil {
		settings[Revision] = commit[1]
	}
	return settings, ignoreMissingRoute(err)
}

func (s Settings) set(name string, value any) {
	switch value.(type) {
	case nil, bool, float64, string:
		s[name] = value
	}
}

// Int returns a numeric setting, or 0 if it is unknown or not a number.
func (s Settings) Int(name string) int {
	n, _ := s[name].(float64)
	return int(n)
}

// ContextLength is the most tokens of prompt and output that m takes, or 0 if its entry does not say.
func (m Model) ContextLength() int {
	var entry struct {
		Length int `json:"max_model_len"`
		Meta   struct {
			Length int `json:"n_ctx"` // llama.cpp's, for one slot
		}
	}
	_ = json.Unmarshal(m.Entry, &entry) // A value of another type counts as unknown.
	return max(entry.Length, entry.Meta.Length, 0)
}

func fromPython(text string) any {
	if word, known := map[string]any{"True": true, "False": false, "None": nil}[text]; known {
		return word
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && json.Valid([]byte(text)) {
		return n
	}
	return text
}
