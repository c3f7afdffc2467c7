package engine

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/warmgate/warmgate/inference"
)

// Metrics names the Prometheus series that an engine exports. A name is empty if that kind of engine has no
// reliable series for it. A name may end in one {label="value"}.
type Metrics struct {
	Prompt, Hits, Generated string // tokens
	Running                 string // requests
	Transfers               string // of KV blocks, one for each request and tensor-parallel rank
	// SenderCounts is true if the prefill replica counts transfers, and false if the decode replica does.
	SenderCounts bool
	// These describe speculative decoding. vLLM counts drafted and accepted tokens, and SGLang has a gauge of the
	// tokens accepted in a step.
	Drafted, Accepted, AcceptLength string
}

var metricsByKind = map[inference.Engine]Metrics{
	inference.VLLM: {
		Prompt: "vllm:prompt_tokens_total", Hits: "vllm:prefix_cache_hits_total", Generated: "vllm:generation_tokens_total",
		Running: "vllm:num_requests_running", Transfers: "vllm:nixl_bytes_transferred_count",
		Drafted: "vllm:spec_decode_num_draft_tokens_total", Accepted: "vllm:spec_decode_num_accepted_tokens_total",
	},
	inference.SGLang: {
		Prompt: "sglang:prompt_tokens_total", Hits: "sglang:cached_tokens_total",
		// SGLang's generation_tokens_total rises only when a request ends. This series rises at each step, and
		// leaves out only the prefill's one token.
		Generated: `sglang:realtime_tokens_total{mode="decode"}`,
		Running:   "sglang:num_running_reqs", Transfers: "sglang:kv_transfer_total_mb_count", SenderCounts: true,
		AcceptLength: "sglang:spec_accept_length",
	},
}

// MetricsOf returns the series of that kind of engine. There are none for TensorRT-LLM, whose gauges lag and whose
// /metrics is emptied by reading it.
func MetricsOf(kind inference.Engine) Metrics { return metricsByKind[kind] }

// Counters reads the series that MetricsOf names, each summed over its labels. A series that is missing, or is not
// a finite number, is left out.
func (c Client) Counters(ctx context.Context, kind inference.Engine) (map[string]float64, error) {
	m := MetricsOf(kind)
	sums := map[string]float64{}
	if m == (Metrics{}) {
		return sums, nil
	}
	selectors := []string{m.Prompt, m.Hits, m.Generated, m.Running, m.Transfers, m.Drafted, m.Accepted, m.AcceptLength}
	names := make([]string, len(selectors))
	for i, selector := range selectors {
		names[i], _, _ = strings.Cut(selector, "{")
	}
	families, err := c.scrape(ctx, names...)
	for i, selector := range selectors {
		selects := func(l *dto.LabelPair) bool {
			return selector == fmt.Sprintf("%s{%s=%q}", names[i], l.GetName(), l.GetValue())
		}
		for _, series := range families[names[i]].GetMetric() {
			if selector == names[i] || slices.ContainsFunc(series.GetLabel(), selects) {
				sums[selector] += series.GetUntyped().GetValue()
			}
		}
	}
	maps.DeleteFunc(sums, func(_ string, sum float64) bool { return math.IsNaN(sum) || math.IsInf(sum, 0) })
	return sums, err
}

// scrape parses only the lines of the named series, so that a malformed line of another series does not matter.
func (c Client) scrape(ctx context.Context, names ...string) (map[string]*dto.MetricFamily, error) {
	return c.scrapePath(ctx, "/metrics", names)
}

func (c Client) scrapePath(ctx context.Context, path string, names []string) (map[string]*dto.MetricFamily, error) {
	reply, err := c.do(ctx, http.MethodGet, path, nil, maxReply)
	if err != nil {
		return nil, err
	}
	var wanted bytes.Buffer
	for line := range bytes.Lines(reply.body) {
		if end := bytes.IndexAny(line, "{ "); end > 0 && slices.Contains(names, string(line[:end])) {
			wanted.Write(line)
			wanted.WriteByte('\n')
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&wanted)
	if err != nil {
		return nil, fmt.Errorf("GET %s: the reply is malformed", path)
	}
	return families, nil
}
