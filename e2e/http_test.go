//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	prommodel "github.com/prometheus/common/model"
	"github.com/tidwall/gjson"
)

// An endpoint is a server and the key to show it.
type endpoint struct{ url, key string }

// A reply is what came back, by plain HTTP or through an SDK.
type reply struct {
	status  int
	replica string // from the router's X-Warmgate-Replica
	header  http.Header
	body    gjson.Result   // Raw is the whole body, JSON or not
	events  []gjson.Result // of a stream
	err     string         // the exception that an SDK raised
}

// No idle connections, or a request could race an engine's keep-alive timeout.
var httpClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}

func (e endpoint) try(ctx context.Context, method, path, body string) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, e.url+path, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	if e.key != "" {
		request.Header.Set("Authorization", "Bearer "+e.key)
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	raw, err := io.ReadAll(response.Body)
	return reply{
		status:  response.StatusCode,
		replica: response.Header.Get("X-Warmgate-Replica"),
		header:  response.Header,
		body:    gjson.Result{Type: gjson.JSON, Raw: string(raw)},
	}, err
}

// fetch is for routes that no SDK covers.
func (e endpoint) fetch(t *testing.T, method, path, body string) reply {
	t.Helper()
	r, err := e.try(t.Context(), method, path, body)
	must(t, err)
	return r
}

func (e endpoint) answers(ctx context.Context, path string) error {
	r, err := e.try(ctx, http.MethodGet, path, "")
	if err == nil && r.status != http.StatusOK {
		return fmt.Errorf("GET %s: %d %s", path, r.status, r.body.Raw)
	}
	return err
}

func (r reply) ok(t *testing.T) reply {
	t.Helper()
	if r.status != http.StatusOK || r.err != "" {
		t.Fatalf("status %d, error %q, body %s", r.status, r.err, r.body.Raw)
	}
	return r
}

// metric is sample for whole numbers.
func (e endpoint) metric(t *testing.T, name string, labels ...string) int64 {
	t.Helper()
	return int64(e.sample(t, name, labels...))
}

// sample sums the series that have all the given "label=value" pairs; of a histogram it takes
// the count. A family that is absent reads as 0: labelled series appear on first use.
func (e endpoint) sample(t *testing.T, name string, labels ...string) float64 {
	t.Helper()
	var sum float64
	for _, series := range e.scrape(t, name) {
		has := map[string]bool{}
		for _, pair := range series.GetLabel() {
			has[pair.GetName()+"="+pair.GetValue()] = true
		}
		matches := true
		for _, label := range labels {
			matches = matches && has[label]
		}
		if matches {
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return sum
}

// histogramSum adds up all that a histogram has observed.
func (e endpoint) histogramSum(t *testing.T, name string) (sum float64) {
	t.Helper()
	for _, series := range e.scrape(t, name) {
		sum += series.GetHistogram().GetSampleSum()
	}
	return sum
}

func (e endpoint) scrape(t *testing.T, family string) []*dto.Metric {
	t.Helper()
	parser := expfmt.NewTextParser(prommodel.UTF8Validation)
	text := e.fetch(t, http.MethodGet, "/metrics", "").ok(t).body.Raw
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	must(t, err)
	return families[family].GetMetric()
}
