package sim

import (
	"net/http"
	"strings"
	"testing"
)

func TestDialects(t *testing.T) {
	for _, test := range []struct {
		engine, owner           string
		present, absent         string
		errorCode, cachedOnMiss string
		unknownField            int
		metrics, running        string
	}{
		{"vllm", "vllm", "/version", "/server_info", "error.code", "0", 200, "/metrics", `vllm:num_requests_running{engine="0",model_name="sim-model"} 1`},
		{"sglang", "sglang", "/model_info", "/version", "code", "", 200, "/metrics", `sglang:num_running_reqs{model_name="sim-model"} 1`},
		{"trtllm", "tensorrt_llm", "/server_info", "/model_info", "code", "0", 400, "/prometheus/metrics", `trtllm_num_requests_running{model_name="sim-model"} 1`},
	} {
		t.Run(test.engine, func(t *testing.T) {
			c := start(t, Config{Engine: test.engine, DecodeStep: never})
			c.get("/v1/models").expect(t, http.StatusOK, "data.0.owned_by", test.owner)
			c.get(test.present).expect(t, http.StatusOK)
			c.get(test.absent).expect(t, http.StatusNotFound)
			c.post(chatPath, `{%s,"max_tokens":0}`, hello).expect(t, http.StatusBadRequest, test.errorCode, "400")
			c.post(chatPath, `{%s,"max_tokens":1,"seed":1}`, hello).expect(t, http.StatusOK, cachedField, test.cachedOnMiss)
			c.post(chatPath, `{%s,"max_tokens":1,"mystery":1}`, hello).expect(t, test.unknownField)

			c.begin(http.MethodPost, chatPath, streamOfFive)
			c.await(func(s Stats) bool { return s.Running == 1 })
			if text := c.get(test.metrics).expect(t, http.StatusOK).body; !strings.Contains(text, test.running+"\n") {
				t.Errorf("no %s in\n%s", test.running, text)
			}
		})
	}
}
