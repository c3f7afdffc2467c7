package engine

import (
	"errors"
	"net/http"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

func TestQueue(t *testing.T) {
	for name, c := range map[string]struct {
		kind             inference.Engine
		body             string
		running, waiting int
	}{
		"vLLM": {inference.VLLM, "vllm:num_requests_running 4\nvllm:num_requests_waiting 3\n", 4, 3},
		"requests that wait for a handoff": {inference.VLLM, `vllm:num_requests_running 4
vllm:num_requests_waiting 3
vllm:num_requests_waiting_by_reason{reason="capacity"} 1
vllm:num_requests_waiting_by_reason{reason="deferred"} 2
`, 6, 1},
		"a rank with room": {inference.VLLM, `vllm:num_requests_running{engine="0"} 4
vllm:num_requests_running{engine="1"} 1
vllm:num_requests_waiting{engine="0"} 3
vllm:num_requests_waiting{engine="1"} 0
`, 8, 0},
		"broken gauges": {inference.LlamaCpp, "llamacpp:requests_processing NaN\nllamacpp:requests_deferred +Inf\n", 0, maxRequests},
		"SGLang": {inference.SGLang, `{"loads":[{"num_running_reqs":4,"num_waiting_reqs":5,"disaggregation":{"decode_transfer_queue_reqs":3}},
			{"num_running_reqs":4,"num_waiting_reqs":2}]}`, 11, 4},
	} {
		running, waiting, err := answering(http.StatusOK, c.body).Queue(t.Context(), c.kind)
		if err != nil || running != c.running || waiting != c.waiting {
			t.Errorf("%s: %d run and %d wait, error %v", name, running, waiting, err)
		}
	}
}

func TestAnEngineWithNoCountsIsNotTakenForIdle(t *testing.T) {
	for _, kind := range []inference.Engine{inference.VLLM, inference.SGLang, inference.Generic} {
		for _, c := range []Client{answering(http.StatusNotFound, ""), answering(http.StatusOK, "{}")} {
			if _, _, err := c.Queue(t.Context(), kind); !errors.Is(err, ErrNoRoute) {
				t.Errorf("%s: %v", kind, err)
			}
		}
	}
}
