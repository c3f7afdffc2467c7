package engine

import (
	"net/http"
	"os"
	"testing"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/pd"
)

func TestLayoutOfARealVLLM(t *testing.T) {
	plain, err := replay("vllm").do(t.Context(), http.MethodGet, "/metrics", nil, maxReply)
	if err != nil {
		t.Fatal(err)
	}
	nixl, err := os.ReadFile("testdata/vllm/pd_metrics.txt")
	if err != nil {
		t.Fatal(err)
	}
	for connector, metrics := range map[string]string{unseenConnector: string(plain.body), pd.NIXL: string(plain.body) + "\n" + string(nixl)} {
		got := withRoutes("/version", `{"version":"0.32.0"}`, "/metrics", metrics).Layout(t.Context(), inference.VLLM, Model{Root: "org/m"})
		want := pd.Layout{Weights: pd.WeightsAt("org/m"), Connector: connector, Version: "0.32.0", CacheType: "auto", BlockSize: 32, ContextParallel: 1}
		if got != want {
			t.Errorf("\n got %+v\nwant %+v", got, want)
		}
	}
}

func TestSettingsThatKeepEnginesApart(t *testing.T) {
	sglang := func(settings string) pd.Layout {
		return withRoutes("/server_info", "{"+settings+"}").Layout(t.Context(), inference.SGLang, Model{})
	}
	updated := withRoutes("/server_info", `{"model_path":"/m/base"}`, "/model_info", `{"model_path":"/m/tuned"}`).Layout(t.Context(), inference.SGLang, Model{})
	hybrid := func(labels string) pd.Layout {
		metrics := nixlMetric + " 0\n" + cacheConfigMetric + `{mamba_block_size="512",` + labels + "} 1"
		return withRoutes("/metrics", metrics).Layout(t.Context(), inference.VLLM, Model{})
	}
	for _, test := range []struct {
		prefill, decoder pd.Layout
		want             string
	}{
		{sglang(`"model_path":"/m/base"`), updated, "different models under one name (/m/base, /m/tuned)"},
		{sglang(`"disaggregation_transfer_backend":"nixl"`), sglang(`"disaggregation_transfer_backend":"mooncake"`), "different KV connectors (nixl, mooncake)"},
		{sglang(`"disaggregation_transfer_backend":"mooncake_tcp"`), sglang(`"disaggregation_transfer_backend":"mooncake"`), ""},
		{sglang(`"dtype":"half"`), sglang(`"dtype":"bfloat16"`), "different values of --dtype (float16, bfloat16)"},
		{sglang(`"dtype":"auto"`), sglang(`"dtype":"bfloat16"`), ""},
		{
			sglang(`"disaggregation_decode_allocation_policy":"early"`), sglang(`"disaggregation_decode_allocation_policy":"prefill_complete"`),
			"different decode allocation policies (early, prefill_complete)",
		},
		{
			hybrid(`block_size="512",effective_attention_block_size="512"`), hybrid(`block_size="512",effective_attention_block_size="1024"`),
			"different decode context parallel sizes (1, 2)",
		},
	} {
		if got := pd.Compare(&test.prefill, &test.decoder).Explain(&test.prefill, &test.decoder); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestLayoutIsUnreadOnlyAfterAFailureThatMayPass(t *testing.T) {
	for status, unread := range map[int]bool{403: false, 404: false, 501: false, 429: true, 500: true, 503: true} {
		client := Client{Root: "http://gpu1:8000", Transport: transportFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: status, Body: http.NoBody}, nil
		})}
		for _, kind := range []inference.Engine{inference.VLLM, inference.SGLang, inference.TRTLLM} {
			if layout := client.Layout(t.Context(), kind, Model{}); layout.Unread != unread {
				t.Errorf("%s answers %d: %+v", kind, status, layout)
			}
			if unread && client.LayoutChanged(t.Context(), kind, Model{}, pd.Layout{BlockSize: 16}) {
				t.Errorf("%s answers %d, which is taken for a change", kind, status)
			}
		}
	}
}
