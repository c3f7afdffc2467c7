//go:build e2e && linux

package e2e

import (
	"bytes"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// The test plays the router's part, so that the fixtures owe nothing to it.
func TestCaptureHandoffs(t *testing.T) {
	if !*captureFlag {
		t.Skip("rewrites committed files; pass -capture")
	}
	engines := startEngines(t, vllmAs("kv_producer"), vllmAs("kv_consumer"))
	dir := filepath.Join("..", "internal", "engine", "testdata", vllm.kind)
	prefill, decoder := capture{t, engines[0], dir}, capture{t, engines[1], dir}
	const (
		messages = `"messages":[{"role":"user","content":"What is the capital of COUNTRY?"}]`
		input    = `"input":"What is the capital of COUNTRY?"`
		prompt   = `"prompt":"The capital of COUNTRY is"`
		stream   = `,"stream":true`
		usage    = stream + `,"stream_options":{"include_usage":true}`
	)
	for _, c := range []struct{ name, path, prompt, country, limit, decodeOnly string }{
		{"chat", "/v1/chat/completions", messages, "Spain", "max_tokens", ""},
		{"chat_cached", "/v1/chat/completions", messages, "Spain", "max_tokens", ""},
		{"chat_stream_usage", "/v1/chat/completions", messages, "Italy", "max_tokens", usage},
		{"completions", "/v1/completions", prompt, "Peru", "max_tokens", ""},
		{"responses", "/v1/responses", input, "Japan", "max_output_tokens", ""},
		{"responses_stream", "/v1/responses", input, "Egypt", "max_output_tokens", stream},
		{"messages", "/v1/messages", messages, "Kenya", "max_tokens", ""},
		{"messages_stream", "/v1/messages", messages, "Chile", "max_tokens", stream},
	} {
		start := `{"model":"smollm2",` + strings.Replace(c.prompt, "COUNTRY", c.country, 1) + `,"temperature":0,"` + c.limit + `":`
		answer := prefill.post("pd_"+c.name+"_prefill", c.path,
			start+`1,"kv_transfer_params":{"do_remote_decode":true,"do_remote_prefill":false}}`)
		handoff := gjson.GetBytes(answer, "kv_transfer_params")
		if !handoff.IsObject() {
			t.Fatalf("%s: no handoff in %s", c.name, answer)
		}
		decoder.post("pd_"+c.name+"_decode", c.path, start+`4`+c.decodeOnly+`,"kv_transfer_params":`+handoff.Raw+`}`)
	}
	_, metrics := decoder.exchange(engineKey, http.MethodGet, "/metrics", "")
	decoder.write("pd_metrics.txt", bytes.Join(handoffMetrics.FindAll(metrics, -1), nil))
}

var handoffMetrics = regexp.MustCompile(`(?m)^vllm:(nixl_\w+_(total|count|sum)|prompt_tokens_by_source_total)\{.*\n`)
