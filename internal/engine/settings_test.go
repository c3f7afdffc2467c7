package engine

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

func TestSettings(t *testing.T) {
	commit := strings.Repeat("c1", 20)
	sglang := func(model, info string) Client {
		return withRoutes("/v1/models", `{"data":[{"id":"m","owned_by":"sglang"`+model+`}]}`, "/server_info", info)
	}
	for name, c := range map[string]struct {
		client Client
		want   string
	}{
		"vLLM":                   {replay("vllm"), "context_length:2048 enable_prefix_caching:true kv_cache_dtype:auto mem_fraction_static:0.92 page_size:32 sliding_window:<nil>"},
		"llama.cpp":              {replay("llamacpp"), "context_length:2048 max_running_requests:2"},
		"simulated TensorRT-LLM": {simulated(t, "trtllm", "key"), "max_running_requests:256 page_size:32"},
		"SGLang's keys stay out": {
			sglang("", `{"api_key":"secret","admin_api_key":"secret","tp_size":2,"quantization":null,"dtype":{"api_key":"secret"},"revision":["secret"]}`),
			"quantization:<nil> tp_size:2",
		},
		"the model list knows best": {
			sglang(`,"max_model_len":4096,"root":"/hub/models--m/snapshots/`+commit+`"`, `{"context_length":null,"revision":"main"}`),
			"context_length:4096 revision:" + commit,
		},
		"a length that is none": {sglang(`,"max_model_len":"long","root":"/snapshots/`+commit+`0"`, "{}"), ""},
		"no such route":         {withRoutes("/v1/models", `{"data":[{"id":"m","owned_by":"sglang","max_model_len":8}]}`), "context_length:8"},
	} {
		listing, err := c.client.Models(t.Context())
		if err != nil {
			t.Fatal(name, err)
		}
		got, err := c.client.Settings(t.Context(), listing.Kind, listing.Models[0])
		if err != nil || fmt.Sprint(got) != "map["+c.want+"]" {
			t.Errorf("%s: %v, %v; want %s", name, got, err, c.want)
		}
	}
}

func TestSettingsHaveJSONTypes(t *testing.T) {
	for text, want := range map[string]any{"16": 16.0, "0.9": 0.9, "False": false, "None": nil, "fp8": "fp8", "nan": "nan", "inf": "inf", "1e999": "1e999"} {
		if got := fromPython(text); got != want {
			t.Errorf("%s: %#v", text, got)
		}
	}
	if s := (Settings{"a": 2.0, "b": "2"}); s.Int("a") != 2 || s.Int("b") != 0 || s.Int("c") != 0 {
		t.Error(s.Int("a"), s.Int("b"), s.Int("c"))
	}
}

func TestFailedSettingsKeepNoSecret(t *testing.T) {
	for _, c := range []Client{answering(http.StatusInternalServerError, `{"dtype":"secret"}`), answering(http.StatusOK, `{"api_key":"secret"`)} {
		if got, err := c.Settings(t.Context(), inference.SGLang, Model{}); err == nil || strings.Contains(fmt.Sprint(got, err), "secret") {
			t.Error(got, err)
		}
	}
}
