package sim

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// The top-level fields that TensorRT-LLM accepts. It refuses all others.
const (
	trtllmSamplingFields = `model n best_of max_tokens min_tokens temperature top_p top_p_min top_k min_p seed
		frequency_penalty presence_penalty repetition_penalty length_penalty logit_bias logprobs
		stop stop_token_ids include_stop_str_in_output ignore_eos early_stopping use_beam_search
		skip_special_tokens spaces_between_special_tokens add_special_tokens truncate_prompt_tokens
		stream stream_options response_format echo user lora_request priority disaggregated_params `
	trtllmChatFields = trtllmSamplingFields + `messages max_completion_tokens top_logprobs tools tool_choice
		reasoning_effort add_generation_prompt documents chat_template chat_template_kwargs prompt_token_ids cache_salt`
	trtllmCompletionFields = trtllmSamplingFields + `prompt suffix detokenize return_context_logits`
)

// The members of disaggregated_params: those of 1.2, and those that 1.3 adds.
var (
	trtllmDisaggFields    = strings.Fields(`request_type first_gen_tokens ctx_request_id encoded_opaque_state draft_tokens`)
	trtllmNewDisaggFields = strings.Fields(`disagg_request_id ctx_dp_rank ctx_info_endpoint ctx_usage multimodal_cache_salt
		first_gen_log_probs first_gen_logits schedule_style conversation_id`)
)

func trtllm() *dialect {
	return &dialect{
		blockSize: 32,
		routes: map[string]route{
			"GET /version":             (*exchange).version,
			"GET /health_generate":     (*exchange).healthGenerate,
			"GET /server_info":         (*exchange).trtllmServerInfo,
			"GET /metrics":             (*exchange).trtllmIterationStats,
			"POST /_internal/tokenize": (*exchange).trtllmTokenize,
			"POST /kv_cache_events":    (*exchange).trtllmDrain,

			"POST /v1/chat/completions/render": rendering((*exchange).renderChat, (*exchange).notFound),
		},
		needsKey:  isVersioned,
		modelCard: func(Config, string, string) object { return object{"owned_by": "tensorrt_llm"} },
		errorBody: func(_ string, err *apiError) object {
			if err.schema {
				return object{"error": err.message}
			}
			return err.flat()
		},
		knownFields: map[string][]string{
			"/v1/chat/completions": strings.Fields(trtllmChatFields),
			"/v1/completions":      strings.Fields(trtllmCompletionFields),
			"/_internal/tokenize":  {"model", "prompt"},
		},
		saltedPaths:       []string{"/v1/chat/completions"},
		leg:               (*exchange).trtllmLeg,
		takesPromptIDs:    true,
		cutsFailedStreams: true,
		metricsPath:       "/prometheus/metrics",
		metrics:           trtllmMetrics,
	}
}

func trtllmMetrics(cfg Config, rank int, s Stats) []prometheus.Metric {
	model := modelLabels(cfg, rank)
	return []prometheus.Metric{
		series("trtllm_num_requests_running", model, s.Running),
		series("trtllm_num_requests_waiting", model, s.Waiting),
		series("trtllm_kv_cache_utilization", model, cacheUsage(cfg, s)),
		series("trtllm_kv_cache_max_blocks", model, cfg.Blocks),
		series("trtllm_kv_cache_tokens_per_block", model, cfg.BlockSize),
	}
}

// trtllmIterationStats serves /metrics, where TensorRT-LLM has JSON and the other engines have Prometheus text.
func (x *exchange) trtllmIterationStats() error {
	stats := x.Stats()
	return x.reply([]object{{
		"numActiveRequests": stats.Running,
		"numQueuedRequests": stats.Waiting,
		"kvCacheStats":      object{"maxNumBlocks": x.cfg.Blocks * x.cfg.Ranks, "usedNumBlocks": stats.UsedBlocks, "tokensPerBlock": x.cfg.BlockSize},
	}})
}

func (x *exchange) trtllmTokenize() error {
	if x.cfg.NoTokenize {
		return x.notFound()
	}
	var req struct {
		Prompt string `json:"prompt"`
	}
	if err := x.decode(&req); err != nil {
		return err
	}
	tokens := vocabulary().encode(req.Prompt)
	return x.reply(object{"count": len(tokens), "tokens": tokens})
}
