package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

func TestSumSeries(t *testing.T) {
	const page = `# HELP hits_total 7
hits_total{model="a b",code="200"} 1.5e+03
hits_total{model="c",code="500"} 2
hits_total_created 99
bare 4
`
	for metric, want := range map[string]float64{"hits_total": 1502, "bare": 4, "hits": 0} {
		if got, err := sumSeries(page, metric); err != nil || got != want {
			t.Errorf("sum of %s = %g, %v; want %g", metric, got, err, want)
		}
	}
	if _, err := sumSeries("bare many\n", "bare"); err == nil {
		t.Error("a value that is no number was accepted")
	}
}

func TestMetricMustRise(t *testing.T) {
	var hits atomic.Int64
	hits.Store(5)
	admin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintln(w, "hits_total", hits.Load())
	}))
	defer admin.Close()

	tr := &trial{proxy: warmgate, measure: measure{metric: "hits_total"}, config: proxyConfig{admin: admin.Listener.Addr().String()}}
	confirm, err := tr.watchMetric(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if confirm() == nil {
		t.Error("a counter that stood still was confirmed")
	}
	hits.Add(1)
	if err := confirm(); err != nil {
		t.Error(err)
	}
}
