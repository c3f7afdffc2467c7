package engine

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/pd"
)

func TestWeightsThatDifferAreToldApart(t *testing.T) {
	vllm := func(root string, routes ...string) pd.Weights {
		return withRoutes(routes...).Weights(t.Context(), inference.VLLM, Model{Root: root})
	}
	sglang := func(settings string) pd.Weights {
		return withRoutes("/server_info", `{"model_path":"org/m",`+settings+"}").Weights(t.Context(), inference.SGLang, Model{})
	}
	llamaCpp := func(path string, size int) pd.Weights {
		model := Model{Entry: fmt.Appendf(nil, `{"meta":{"size":%d}}`, size)}
		return withRoutes("/props", `{"model_path":"`+path+`"}`).Weights(t.Context(), inference.LlamaCpp, model)
	}
	for name, test := range map[string]struct {
		a, b pd.Weights
		same bool
	}{
		"one model in two folders": {vllm("/a/llama"), vllm("/b/llama"), true},
		"two models":               {vllm("/a/llama"), vllm("/a/llama-awq"), false},
		"vLLM's versions":          {vllm("m", "/weight_info", `{"weight_version":"1"}`), vllm("m", "/weight_info", `{"weight_version":"2"}`), false},
		"two names of a type":      {sglang(`"dtype":"half"`), sglang(`"dtype":"float16"`), true},
		"two types":                {sglang(`"dtype":"half"`), sglang(`"dtype":"auto"`), false},
		"quantized as it loads":    {sglang(`"dtype":"auto","quantization":null`), sglang(`"dtype":"auto","quantization":"fp8"`), false},
		"one file in two folders":  {llamaCpp("/a/m-Q8_0.gguf", 5), llamaCpp("/b/m-Q8_0.gguf", 5), true},
		"two files":                {llamaCpp("m-Q8_0.gguf", 5), llamaCpp("n-Q8_0.gguf", 5), false},
		"two files of one name":    {llamaCpp("model.gguf", 5), llamaCpp("model.gguf", 6), false},
	} {
		if got := test.a.Same(&test.b); got != test.same {
			t.Errorf("%s: %+v and %+v are the same: %v", name, test.a, test.b, got)
		}
	}
}

func TestVLLMIsAskedForItsVersionAgainOnlyIfItHasOne(t *testing.T) {
	model := Model{Root: "org/m"}
	first, updated := withRoutes("/weight_info", `{"weight_version":"1"}`), withRoutes("/weight_info", `{"weight_version":"2"}`)
	known := first.Weights(t.Context(), inference.VLLM, model)
	if first.WeightsChanged(t.Context(), inference.VLLM, model, known) || !updated.WeightsChanged(t.Context(), inference.VLLM, model, known) {
		t.Error("an update in place is not told from none")
	}
	plain := Client{Root: "http://gpu1:8000", Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
		t.Errorf("it was asked for %s", r.URL.Path)
		return nil, http.ErrHandlerTimeout
	})}
	if plain.WeightsChanged(t.Context(), inference.VLLM, model, pd.WeightsAt(model.Root)) {
		t.Error("the same root is taken for a change")
	}
}
