//go:build e2e && linux

package e2e

import (
	"fmt"
	"testing"
	"time"
)

// vllmAs is vLLM with NixlConnector, as kv_producer or kv_consumer.
func vllmAs(role string) engineSpec {
	spec := vllm.
		withArgs("--kv-transfer-config", `{"kv_connector":"NixlConnector","kv_role":"`+role+`","kv_buffer_device":"cpu"}`).
		withEnv("UCX_TLS=tcp,self", "UCX_NET_DEVICES=lo", "VLLM_NIXL_SIDE_CHANNEL_HOST=127.0.0.1")
	spec.prepare = func(t *testing.T, s engineSpec) engineSpec {
		return s.withEnv("VLLM_NIXL_SIDE_CHANNEL_PORT=" + freePort(t))
	}
	return spec
}

var nixlFaults = []string{"vllm:nixl_num_kv_expired_reqs_total", "vllm:nixl_num_failed_transfers_total", "vllm:nixl_num_failed_notifications_total"}

func TestPrefillDecodeVLLM(t *testing.T) {
	buildWarmgate(t)
	engines := startEngines(t, vllmAs("kv_producer"), vllmAs("kv_consumer"))
	prefill, decoder := engines[0], engines[1]
	p := &pair{
		fleet:   &fleet{sdk: startSDK(t)},
		prefill: prefill, decoder: decoder,
		// Not the decoder, which would reuse whatever was transferred, right or wrong.
		converged:  prefill.endpoint,
		transfers:  func(t *testing.T) int64 { return decoder.metric(t, "vllm:nixl_bytes_transferred") },
		faults:     nixlFaults,
		cacheUsage: "vllm:kv_cache_usage_perc",
		blockSize:  32,
	}
	p.runCommonChecks(t)
	t.Run("the decoder computes no prompt", p.checkDecoderOnlyDecodes)
	t.Run("stored responses", p.checkFollowUp)
	t.Run("three choices", p.checkThreeChoices)
	t.Run("failed transfer", p.checkFailedTransfer)
	t.Run("killed prefill", p.checkDecoderServesAlone)
}

func (p *pair) checkDecoderOnlyDecodes(t *testing.T) {
	from := func(source string) int64 {
		return p.decoder.metric(t, "vllm:prompt_tokens_by_source_total", "source="+source)
	}
	computedBefore, pulledBefore := from("local_compute"), from("external_kv_transfer")
	prompt := chat.tokensOf(p.ask(t, chat, false, freshPrompt(chat))).prompt
	p.decoder.await(t, 10*time.Second, func() error {
		computed, pulled := from("local_compute")-computedBefore, from("external_kv_transfer")-pulledBefore
		if computed != 0 || pulled != prompt {
			return fmt.Errorf("of %d tokens the decoder computed %d and pulled %d", prompt, computed, pulled)
		}
		return nil
	})
}

// Only the decoder has the stored answer, so the prefill cannot take part in a follow-up.
func (p *pair) checkFollowUp(t *testing.T) {
	first := p.ask(t, responses, false, freshPrompt(responses))
	followUp := params{"previous_response_id": first.body.Get("id").String()}
	routed := p.fleet.ask(t, responses, false, followUp)
	direct := p.sdk.call(t, p.decoder.endpoint, responses.method, responses.request(false, followUp)).ok(t)
	if have, want := responses.textOf(routed), responses.textOf(direct); have != want || want == "" {
		t.Errorf("through the router %q, direct %q", have, want)
	}
	p.checkNothingStranded(t)
}

func (p *pair) checkThreeChoices(t *testing.T) {
	r := p.fleet.ask(t, chat, false, freshPrompt(chat), params{"n": 3, "temperature": 1, "extra_body": params{"min_tokens": 8}})
	if r.body.Get("choices.#").Int() != 3 || chat.tokensOf(r).completion != 3*8 {
		t.Errorf("want three choices of 8 tokens, have %s", r.body.Raw)
	}
	p.checkNothingStranded(t)
}

func (p *pair) checkDecoderServesAlone(t *testing.T) {
	request := chat.request(false, freshPrompt(chat))
	want := chat.textOf(p.converged.postChat(t, request).ok(t))
	serveAlone := func() {
		t.Helper()
		before := p.localPrefills(t)
		r := p.router.alice.postChat(t, request).ok(t)
		if chat.textOf(r) != want || r.replica != p.decoder.name || r.header.Get("X-Warmgate-Prefill") != "" {
			t.Errorf("want %q from the decoder alone, have %v %s", want, r.header, r.body.Raw)
		}
		if counted := p.localPrefills(t) - before; counted != 1 {
			t.Errorf("%d local prefills counted, want 1", counted)
		}
	}
	p.prefill.kill()
	serveAlone() // before the router knows
	p.router.awaitState(t, p.prefill, "ejected")
	serveAlone()
}
