package metrics

import (
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/warmgate/warmgate/metrics/gpu"
)

type readerFunc func() ([]gpu.Device, error)

func (f readerFunc) Devices() ([]gpu.Device, error) { return f() }

func withGPUs(log io.Writer, read readerFunc) *Metrics {
	m := newMetrics(State{})
	m.ExportGPUs(read, slog.New(slog.NewTextHandler(log, nil)))
	return m
}

func TestGPUsAreInBaseUnitsAndUnknownReadingsAreAbsent(t *testing.T) {
	m := withGPUs(io.Discard, func() ([]gpu.Device, error) {
		return []gpu.Device{{
			Name: "L4", UUID: "a", TotalBytes: new(uint64(24)), FreeBytes: new(uint64(0)), Utilization: new(0.5),
			PowerWatts: new(70.5), EnergyJoules: new(900.0), Celsius: new(41.0), SMClockMHz: new(2040.0), MemoryClockMHz: new(6251.0),
		}, {Index: 2, Name: "\xff", UUID: "b"}}, nil
	})
	expectLines(t, m, "warmgate_gpu_", `energy_joules_total{gpu="0",uuid="a"} 900
info{gpu="0",name="L4",uuid="a"} 1
info{gpu="2",name="?",uuid="b"} 1
memory_clock_hertz{gpu="0",uuid="a"} 6.251e+09
memory_free_bytes{gpu="0",uuid="a"} 0
memory_total_bytes{gpu="0",uuid="a"} 24
nvml_up 1
power_watts{gpu="0",uuid="a"} 70.5
sm_clock_hertz{gpu="0",uuid="a"} 2.04e+09
temperature_celsius{gpu="0",uuid="a"} 41
utilization_ratio{gpu="0",uuid="a"} 0.5
`)
	if problems, err := promlint.New(strings.NewReader(scrape(t, m))).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v, %v", problems, err)
	}
}

func TestWhyThereAreNoGPUsIsLoggedOnce(t *testing.T) {
	for _, c := range []struct {
		err          error
		lines, cause string
	}{{errors.New("no driver"), "nvml_up 0\n", "no driver"}, {nil, "nvml_up 1\n", "NVML sees no GPUs"}} {
		var log strings.Builder
		m := withGPUs(&log, func() ([]gpu.Device, error) { return nil, c.err })
		for range 3 {
			expectLines(t, m, "warmgate_gpu_", c.lines)
		}
		if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), c.cause) {
			t.Errorf("logged:\n%s", &log)
		}
	}
}

func TestAHungDriverDoesNotHangScrapes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		calls, release := make(chan struct{}, 10), make(chan struct{})
		m := withGPUs(&log, func() ([]gpu.Device, error) {
			calls <- struct{}{}
			<-release
			return []gpu.Device{{Name: "L4", UUID: "a"}}, nil
		})
		start := time.Now()
		for range 3 {
			expectLines(t, m, "warmgate_gpu_", "nvml_up 0\n")
		}
		if waited := time.Since(start); waited != gpuPatience || len(calls) != 1 {
			t.Errorf("waited %v in all, on %d calls", waited, len(calls))
		}
		close(release)
		synctest.Wait()
		expectLines(t, m, "warmgate_gpu_", "info{gpu=\"0\",name=\"L4\",uuid=\"a\"} 1\nnvml_up 1\n")
		if strings.Count(log.String(), "has not answered") != 1 || strings.Count(log.String(), "are back") != 1 {
			t.Errorf("logged:\n%s", &log)
		}
	})
}
