package engine

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"

	dto "github.com/prometheus/client_model/go"

	"github.com/warmgate/warmgate/inference"
)

// activitySeries names the series that show what one kind of engine is doing.
type activitySeries struct {
	path             string
	running, waiting string // gauges of its requests
	// steps change with each step of the model. vLLM counts a prompt's tokens only when its prefill
	// ends, but it takes blocks for one chunk at a time, so the use of its cache shows the steps between.
	steps []string
}

var activityByKind = map[inference.Engine]activitySeries{
	inference.VLLM: {
		"/metrics",
		"vllm:num_requests_running", "vllm:num_requests_waiting",
		[]string{"vllm:generation_tokens_total", "vllm:prompt_tokens_total", "vllm:kv_cache_usage_perc"},
	},
	inference.SGLang: {"/metrics", "sglang:num_running_reqs", "sglang:num_queue_reqs", []string{"sglang:realtime_tokens_total"}},
	// TensorRT-LLM updates its series only when a request ends.
	inference.TRTLLM:   {"/prometheus/metrics", "trtllm_num_requests_running", "trtllm_num_requests_waiting", nil},
	inference.LlamaCpp: {"/metrics", "llamacpp:requests_processing", "llamacpp:requests_deferred", []string{"llamacpp:n_decode_total"}},
}

// Activity is what an engine's counters say that it is doing.
type Activity struct {
	Requests int // running and waiting
	// Steps has no meaning but that it changes while the engine works. HasSteps is false if the engine has no such series.
	Steps    float64
	HasSteps bool
}

// ErrNoRoute says that an engine lacks a route, as it was started.
var ErrNoRoute = errors.New("the engine has no such route")

func noteMissingRoute(err error) error {
	if err != nil && ignoreMissingRoute(err) == nil {
		return ErrNoRoute
	}
	return err
}

// maxRequests keeps a broken gauge from overflowing a replica's load.
const maxRequests = 1 << 20

// Activity reads an engine's counters.
func (c Client) Activity(ctx context.Context, kind inference.Engine) (Activity, error) {
	series, known := activityByKind[kind]
	if !known {
		return Activity{}, ErrNoRoute
	}
	families, err := c.scrapePath(ctx, series.path, slices.Concat([]string{series.running, series.waiting}, series.steps))
	var a Activity
	for _, name := range [...]string{series.running, series.waiting} {
		for _, requests := range byRank(families[name].GetMetric()) {
			a.Requests += requests
		}
	}
	for _, name := range series.steps {
		for _, m := range families[name].GetMetric() {
			if value := m.GetUntyped().GetValue(); value >= 0 { // NaN would differ from itself.
				a.Steps += value
				a.HasSteps = true
			}
		}
	}
	return a, noteMissingRoute(err)
}

// byRank has one value for each data-parallel rank. SGLang can repeat a gauge for each pipeline stage, and split it by priority.
func byRank(gauge []*dto.Metric) map[string]int {
	values := map[string]int{}
	for _, m := range gauge {
		rank := ""
		for _, label := range m.GetLabel() {
			if name := label.GetName(); name == "engine" || name == "dp_rank" {
				rank = label.GetValue()
			}
		}
		requests := 0
		if value := m.GetUntyped().GetValue(); value > 0 {
			requests = int(min(value, maxRequests))
		}
		values[rank] = max(values[rank], requests)
	}
	return values
}

// Asleep asks whether a vLLM has been put to sleep or paused. It then takes requests and leaves them waiting.
// The engine answers between two steps of its model, so the call can take as long as a step.
func (c Client) Asleep(ctx context.Context, kind inference.Engine) (bool, error) {
	if kind != inference.VLLM {
		return false, ErrNoRoute
	}
	var reply struct {
		Asleep bool `json:"is_sleeping"`
	}
	_, err := c.get(ctx, "/is_sleeping", &reply)
	return reply.Asleep, noteMissingRoute(err)
}

// canaries has the smallest request for each route that does not take messages.
var canaries = map[string]map[string]any{
	"/v1/completions": {"prompt": "Hi", "max_tokens": 1},
	"/v1/embeddings":  {"input": "Hi"},
	"/classify":       {"input": "Hi"},
	"/pooling":        {"input": "Hi"},
	"/rerank":         {"query": "Hi", "documents": []string{"Hi"}},
	"/v1/rerank":      {"query": "Hi", "documents": []string{"Hi"}},
	"/v2/rerank":      {"query": "Hi", "documents": []string{"Hi"}},
	"/score":          {"text_1": "Hi", "text_2": "Hi"},
	"/v1/score":       {"text_1": "Hi", "text_2": "Hi"},
}

// Canary makes the smallest request that needs the engine's model, of the kind that clients send to the given route.
func (c Client) Canary(ctx context.Context, kind inference.Engine, model, route string) error {
	if kind == inference.SGLang {
		// This route needs no free slot, suits every kind of model, and works on a prefill or a decoder alone.
		_, err := c.get(ctx, "/health_generate", nil)
		if !errors.Is(noteMissingRoute(err), ErrNoRoute) {
			return err
		}
	}
	request := maps.Clone(canaries[route])
	if request == nil {
		route = "/v1/chat/completions"
		request = map[string]any{"messages": []map[string]string{{"role": "user", "content": "Hi"}}, "max_tokens": 1}
	}
	request["model"] = model
	body, _ := json.Marshal(request) // Strings and numbers always encode.
	_, err := c.do(ctx, http.MethodPost, route, body, maxReply)
	return err
}
