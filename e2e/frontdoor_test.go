//go:build e2e && linux

package e2e

import "testing"

func TestVLLM(t *testing.T) {
	// These settings add admin routes that the router must keep from clients.
	spec := vllm.withEnv("VLLM_SERVER_DEV_MODE=1").withArgs("--enable-tokenizer-info-endpoint")
	tokenizer, template := tokenizerWithTools(t)
	spec = spec.withArgs("--chat-template", template, "--enable-auto-tool-choice", "--tool-call-parser", "hermes")
	// The first replica has the render route, and the second only /tokenize.
	f := startFleet(t, spec.withArgs("--enable-scale-out"), spec)
	f.runCommonChecks(t)
	t.Run("stored responses", f.checkStoredResponses)
	t.Run("router-only fields", f.checkRouterOnlyFields)
	t.Run("client templates", f.checkVLLMGuardsTemplates)
	t.Run("own route", f.checkOwnRoute("/v1/chat/completions/batch", vllmBatch, "choices.1.message.content"))
	t.Run("admin routes", func(t *testing.T) {
		f.checkNotForwarded(t, "GET /server_info", "GET /load", "GET /version", "GET /metrics",
			"GET /openapi.json", "GET /tokenizer_info", "POST /reset_prefix_cache", "POST /is_scaling_elastic_ep")
	})
	t.Run("exact routing", func(t *testing.T) { f.checkExactRouting(t, tokenizer) })
	t.Run("killed replica", f.checkKilledReplica)
}

func TestSGLang(t *testing.T) {
	tokenizer, template := tokenizerWithTools(t)
	spec := sglang.withArgs("--chat-template", template)
	f := startFleet(t, spec, spec)
	f.runCommonChecks(t)
	t.Run("admin routes", func(t *testing.T) {
		f.checkNotForwarded(t, "GET /server_info", "GET /model_info", "GET /metrics", "POST /flush_cache")
	})
	t.Run("own route", f.checkOwnRoute("/generate", sglangGenerate, "text"))
	t.Run("CORS", f.checkCORSStopsAtTheRouter)
	t.Run("exact routing", func(t *testing.T) { f.checkExactRouting(t, tokenizer) })
	t.Run("killed replica", f.checkKilledReplica)
}

func TestLlamaCpp(t *testing.T) {
	f := startFleet(t, llamacpp, llamacpp)
	f.runCommonChecks(t)
	t.Run("admin routes", func(t *testing.T) {
		f.checkNotForwarded(t, "GET /props", "GET /slots", "GET /metrics", "GET /lora-adapters")
	})
	t.Run("own route", f.checkOwnRoute("/completion", llamaCompletion, "content"))
	t.Run("CORS", f.checkCORSStopsAtTheRouter)
	t.Run("prefix routing", f.checkPrefixFallback)
	t.Run("killed replica", f.checkKilledReplica)
}

func (f *fleet) runCommonChecks(t *testing.T) {
	t.Run("discovery", f.checkDiscovery)
	t.Run("same text as direct", f.checkSameText)
	t.Run("every replica serves", f.checkEveryReplicaServes)
	t.Run("token metrics", f.checkTokenMetrics)
	t.Run("stream without usage", f.checkStreamWithoutUsage)
	t.Run("tokenize", f.checkTokenize)
	t.Run("errors", f.checkErrors)
	t.Run("compressed body", f.checkCompressedBody)
	t.Run("cancel", f.checkCancel)
}
