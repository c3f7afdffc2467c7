package sim

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const (
	disaggID    = "4611686018427387905"
	paramsField = "choices.0.disaggregated_params"
)

func contextLeg(p *client) reply {
	return p.post(chatPath, `{%s,"disaggregated_params":{"request_type":"context_only","disagg_request_id":%s}}`, story, disaggID)
}

func generationParams(prefilled reply) string {
	return strings.Replace(prefilled.field(paramsField), "context_only", "generation_only", 1)
}

func generationLeg(d *client, params string) reply {
	return d.post(chatPath, `{%s,"disaggregated_params":%s}`, story, params)
}

func TestAlteredContextParamsAreRefused(t *testing.T) {
	p, d := startPair(t, Config{Engine: "trtllm"})
	prefilled := contextLeg(p).expect(t, http.StatusOK, "choices.0.finish_reason", "length")
	contextLeg(p).expect(t, http.StatusBadRequest).mentions(t, "in use")

	params := generationParams(prefilled)
	rounded := func(name string) string { return strconv.FormatUint(uint64(gjson.Get(params, name).Float()), 10) }
	for name, value := range map[string]string{
		"ctx_request_id": rounded("ctx_request_id"), "disagg_request_id": rounded("disagg_request_id"),
		"first_gen_tokens": "null", "encoded_opaque_state": `"AAAA"`,
	} {
		member := `"` + name + `":`
		altered := strings.Replace(params, member+gjson.Get(params, name).Raw, member+value, 1)
		generationLeg(d, altered).expect(t, http.StatusBadRequest).mentions(t, name)
	}
	generationLeg(d, params).expect(t, http.StatusOK)
	p.expectNothingLeft()
}

func TestBadContextLegsAreRefused(t *testing.T) {
	p, _ := startPair(t, Config{Engine: "trtllm"})
	for want, params := range map[string]string{
		"2^42":                        `{"request_type":"context_only","disagg_request_id":7}`,
		"disagg_request_id":           `{"request_type":"context_only","disagg_request_id":4.6e18}`,
		"disaggregated_params.colour": `{"request_type":"context_only","colour":1}`,
		"request type":                `{"request_type":"prefill"}`,
		"one choice":                  `{"request_type":"context_only"},"n":2`,
		"tool_choice":                 `null,"prompt_token_ids":[1],"tool_choice":{"type":"function"}`,
	} {
		generationLeg(p, params).expect(t, http.StatusBadRequest).mentions(t, want)
	}
}

func TestAnOldWorkerNamesTheFieldItLacks(t *testing.T) {
	p, d := startPair(t, Config{Engine: "trtllm", NoDisaggID: true})
	contextLeg(p).expect(t, http.StatusBadRequest).mentions(t, "disagg_request_id")
	generationLeg(d, generationParams(generationLeg(p, `{"request_type":"context_only"}`))).expect(t, http.StatusOK)
}

func TestGenerationTakesTheContextsIDsAndUsage(t *testing.T) {
	p, d := startPair(t, Config{Engine: "trtllm"})
	prefilled := contextLeg(p)
	params := `{"ctx_usage":` + prefilled.field("usage") + `,` + generationParams(prefilled)[1:]
	d.header.Set("X-Trtllm-Return-Metrics", "1")
	decoded := d.post(chatPath, `{%s,"prompt_token_ids":%s,"disaggregated_params":%s}`, hello, prefilled.field("prompt_token_ids"), params).
		expect(t, http.StatusOK, cachedField, "0", "usage.prompt_tokens", prefilled.field("usage.prompt_tokens"))
	equal(t, "timing", decoded.header.Get("Server-Timing"), "server_kv_transfer;dur=0")
}

func TestAGenerationLegNeedsItsSignature(t *testing.T) {
	p, d := startPair(t, Config{Engine: "trtllm", HandoffKey: "right"})
	params := generationParams(contextLeg(p))
	sign := func(key string) {
		mac := hmac.New(sha256.New, []byte(key))
		fmt.Fprintf(mac, `{"ctx_info_endpoint":%s,"encoded_opaque_state":%s}`,
			gjson.Get(params, "ctx_info_endpoint").Raw, gjson.Get(params, "encoded_opaque_state").Raw)
		d.header.Set("X-Trtllm-Disagg-Auth", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	}
	generationLeg(d, params).expect(t, http.StatusBadRequest)
	sign("wrong")
	generationLeg(d, params).expect(t, http.StatusBadRequest)
	sign("right")
	generationLeg(d, params).expect(t, http.StatusOK)
}

func TestAContextLegWithoutAHandoffHoldsNothing(t *testing.T) {
	p, _ := startPair(t, Config{Engine: "trtllm"})
	for reason, faults := range map[string]Faults{"stop": {FinishAtPrefill: true}, "length": {OmitHandoff: true}} {
		p.SetFaults(faults)
		contextLeg(p).expect(t, http.StatusOK, "choices.0.finish_reason", reason, paramsField+".ctx_request_id", "")
		p.expectNothingLeft()
	}
}

func TestAStreamsTimingsFollowItsDoneOnlyIfAskedFor(t *testing.T) {
	const done = "data: [DONE]\n\n"
	for asked, end := range map[string]string{"": done, "1": done + "event: trtllm.perf_metrics\ndata: {\"Server-Timing\":\"server_kv_transfer;dur=0\"}\n\n"} {
		p, d := startPair(t, Config{Engine: "trtllm"})
		d.header.Set("X-Trtllm-Return-Metrics", asked)
		decoded := d.post(chatPath, `{%s,"stream":true,"disaggregated_params":%s}`, story, generationParams(contextLeg(p))).expect(t, http.StatusOK)
		equal(t, "the stream ends with "+end, strings.HasSuffix(decoded.body, end), true)
	}
}
