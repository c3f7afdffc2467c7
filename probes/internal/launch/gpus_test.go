package launch

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/metrics/gpu/gputest"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

func TestPool(t *testing.T) {
	for name, c := range map[string]struct {
		seen                 int
		plan, visible, wants string
	}{
		"idle ones first":      {4, "", "unset", "GPU-aa GPU-cc GPU-dd GPU-bb"},
		"the plan's":           {4, "3 GPU-a 0", "unset", "GPU-dd GPU-aa"},
		"the caller's":         {4, "", "3, GPU-c,-1,0", "GPU-dd GPU-cc"},
		"both":                 {4, "0 2 3", "1,2,3", "GPU-cc GPU-dd"},
		"MIG":                  {4, "", "MIG-1,MIG-2", "MIG-1 MIG-2"},
		"no NVML":              {0, "", "unset", ""},
		"no NVML, the plan's":  {0, "4 5 6", "5,6", "5 6"},
		"too few":              {1, "", "unset", "it needs 2 GPUs (2 × 1), and has 1"},
		"all hidden":           {4, "", "", "it needs 2 GPUs (2 × 1), and has 0 within CUDA_VISIBLE_DEVICES"},
		"one that is not here": {4, "0 1 7", "unset", `the plan names GPU "7", which this host does not have`},
	} {
		t.Run(name, func(t *testing.T) {
			if c.visible != "unset" {
				t.Setenv(visibleDevices, c.visible)
			}
			gpus := newGPUs(c.seen)
			if c.seen > 1 {
				gpus.devices[1].Processes = []int{1}
			}
			pool, err := New(Options{GPUs: gpus, Launch: plan.Launch{GPUs: strings.Fields(c.plan)}}).pool(deployment(2, nil))
			if err != nil {
				kit.Equal(t, "failure", *failureOf(t, err), Failure{Cause: TooFewGPUs, Detail: c.wants})
			} else {
				kit.Equal(t, "pool", strings.Join(pool, " "), c.wants)
			}
		})
	}
}

func TestLaunchesShareNoGPU(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{GPUs: newGPUs(5)})
	d := deployment(1, nil)
	d.Profile.TensorParallel = 2
	one, other := h.begin(t.Context(), d), h.begin(t.Context(), d)
	first, _ := h.await(one), h.await(other)
	engines := h.awaitTraces(2)
	contains(t, engines[0].variable(visibleDevices)+" "+engines[1].variable(visibleDevices), "0,1", "2,3")
	kit.Equal(t, "GPUs read before", len(first.GPUs), 2)

	ctx, cancel := context.WithCancel(t.Context())
	patient, impatient := h.begin(t.Context(), d), h.begin(ctx, d)
	kit.Eventually(t, "both wait", func() bool { return strings.Count(h.said.String(), "waiting for GPUs") == 2 })
	cancel()
	kit.Equal(t, "error", (<-impatient).err, context.Canceled)
	h.stop(first)
	kit.Equal(t, "GPUs", fmt.Sprint(h.await(patient).Workers[0].GPUs), fmt.Sprint(first.Workers[0].GPUs))
}

func TestNoGPUsHidesThemAll(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{GPUs: newGPUs(1), Launch: plan.Launch{NoGPUs: true}})
	kit.Equal(t, "GPUs", len(h.start(deployment(1, nil)).GPUs), 0)
	kit.Equal(t, visibleDevices, h.awaitTraces(1)[0].variable(visibleDevices), "")
}

func TestStopAwaitsTheMemory(t *testing.T) {
	t.Parallel()
	gpus := newGPUs(1)
	h := newHost(t, Options{GPUs: gpus, MemoryWait: time.Minute})
	fleet := h.start(deployment(1, nil))
	reads, stopped := gpus.setFree(10), make(chan []gpu.Device)
	go func() {
		after, _ := fleet.Stop()
		stopped <- after
	}()
	kit.Eventually(t, "it reads again", func() bool { return gpus.setFree(10) > reads+1 })
	kit.Equal(t, "holdings meanwhile", len(h.holdings()), 1)
	gpus.setFree(100)
	kit.Equal(t, "free", *(<-stopped)[0].FreeBytes, 100)

	h.MemoryWait = time.Millisecond
	fleet = h.start(deployment(1, nil))
	gpus.setFree(60)
	kit.Equal(t, "free after a leak", *h.stop(fleet)[0].FreeBytes, 60)
}

func TestStopAwaitsTheProcessesWhereTheHostSharesTheMemory(t *testing.T) {
	t.Parallel()
	gpus := gputest.New(1)
	gpus.Set(0, func(s *gputest.State) { s.SharesHostMemory = true })
	h := newHost(t, Options{GPUs: gpus, MemoryWait: time.Hour})
	fleet := h.start(deployment(1, nil))
	gpus.Set(0, func(s *gputest.State) { s.FreeBytes, s.Processes = 1, []int{1} })
	reads := gpus.Reads()
	var stopped atomic.Bool
	go func() {
		_, _ = fleet.Stop()
		stopped.Store(true)
	}()
	kit.Eventually(t, "it reads again", func() bool { return gpus.Reads() > reads+1 })
	gpus.Set(0, func(s *gputest.State) { s.Processes = nil })
	kit.Eventually(t, "the stop ends", stopped.Load)
}

func TestHundredsOfWorkers(t *testing.T) {
	t.Parallel()
	workers, err := assign(deployment(710, nil), nil, nil, Process{})
	kit.Must(t, err)
	distinct := map[any]bool{}
	for _, w := range workers {
		distinct[w.Name] = true
		for _, port := range w.Ports {
			distinct[port] = true
		}
	}
	kit.Equal(t, "names and ports", len(distinct), 710*(1+portsPerWorker))
	kit.Equal(t, "names", workers[25].Name+" "+workers[26].Name+" "+workers[702].Name, "z aa aaa")
}

func TestGPUsOf(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{})
	w := h.start(deployment(2, map[string]string{"CHILD": "inside"})).Workers[0]
	engines, devices := h.awaitTraces(2), newGPUs(4).devices
	for i, pid := range []int{engines[0].Self.PID, engines[0].Child.PID, engines[1].Child.PID, os.Getpid()} {
		devices[i].Processes = []int{1 << 30, pid}
	}
	kit.Equal(t, "launched", fmt.Sprint(GPUsOf(devices, w)), "[GPU-aa GPU-bb]")
	w.Group = 0
	if runtime.GOOS == "linux" {
		kit.Equal(t, "attached", fmt.Sprint(GPUsOf(devices, w)), "[GPU-aa GPU-bb]")
	}
	w.Host = strings.Replace(w.Host, loopback, "gpu1", 1)
	kit.Equal(t, "on another host", len(GPUsOf(devices, w)), 0)
}
