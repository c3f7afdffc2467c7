package engine

import (
	"maps"
	"net/http"
	"os"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

func TestCounters(t *testing.T) {
	decoder, err := os.ReadFile("testdata/vllm/pd_metrics.txt")
	if err != nil {
		t.Fatal(err)
	}
	v, s := MetricsOf(inference.VLLM), MetricsOf(inference.SGLang)
	for name, c := range map[string]struct {
		client Client
		kind   inference.Engine
		want   map[string]float64
	}{
		"vLLM, which lacks transfers": {replay("vllm"), inference.VLLM, map[string]float64{v.Prompt: 481, v.Hits: 352, v.Generated: 60, v.Running: 0}},
		"a vLLM decoder":              {withRoutes("/metrics", string(decoder)), inference.VLLM, map[string]float64{v.Transfers: 9}},
		"summed over labels": {
			withRoutes("/metrics", "broken{\n"+s.Prompt+`{dp_rank="0"} 1e3`+"\n"+s.Prompt+"_more 5\n"+s.Hits+" 2\n"+s.Prompt+`{dp_rank="1"} 7`),
			inference.SGLang,
			map[string]float64{s.Prompt: 1007, s.Hits: 2},
		},
		"SGLang's tokens as they are decoded": {
			withRoutes("/metrics", `sglang:generation_tokens_total{model_name="m"} 8
sglang:realtime_tokens_total{mode="prefill_compute",model_name="m"} 300
sglang:realtime_tokens_total{mode="decode",model_name="m"} 20
`),
			inference.SGLang,
			map[string]float64{s.Generated: 20},
		},
		"no number is no count":     {withRoutes("/metrics", v.Running+" NaN\n"+v.Hits+" +Inf\n"+v.Prompt+" 1\n"), inference.VLLM, map[string]float64{v.Prompt: 1}},
		"TensorRT-LLM is not asked": {Client{}, inference.TRTLLM, nil},
	} {
		if got, err := c.client.Counters(t.Context(), c.kind); err != nil || !maps.Equal(got, c.want) {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
}

func TestUnreadableCountersAreAnErrorAndNotZero(t *testing.T) {
	for _, c := range []Client{answering(http.StatusNotFound, ""), answering(http.StatusOK, "vllm:prompt_tokens_total many\n")} {
		if got, err := c.Counters(t.Context(), inference.VLLM); err == nil || len(got) > 0 {
			t.Error(got, err)
		}
	}
}
