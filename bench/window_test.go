package main

import (
	"testing"
	"time"

	"github.com/warmgate/warmgate/bench/internal/report"
)

func TestCPUSampleCountsOnlyTheWindow(t *testing.T) {
	start := snapshot{at: time.Unix(100, 0), received: 7_000, proxyCPU: 3 * time.Second, loadCPU: time.Second}
	end := snapshot{at: time.Unix(104, 0), received: 107_000, proxyCPU: 5 * time.Second, loadCPU: 2 * time.Second}

	got, err := window{start, end}.cpuSample()
	if want := (report.Sample{Value: 20, Rate: 25_000, ProxyBusy: 0.5, LoadBusy: 0.25}); err != nil || got != want {
		t.Errorf("sample = %+v, %v; want %+v", got, err, want)
	}

	end.received = start.received
	if got, err := (window{start, end}).cpuSample(); err == nil {
		t.Errorf("a stalled proxy gave the sample %+v", got)
	}
}
