//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// TestSickVLLM stops a vLLM in the ways that its health route does not show, at the router's default settings.
func TestSickVLLM(t *testing.T) {
	buildWarmgate(t)
	spec := vllm.withEnv("VLLM_SERVER_DEV_MODE=1").withArgs("--max-num-batched-tokens", "128")
	f := &fleet{engines: startEngines(t, spec, spec)}
	f.router = startRouter(t, f.engines, "--routing", "rr")
	sick := f.engines[0]
	f.askOnEveryAPI(t)

	t.Run("long work is no hang", f.checkLongWork)
	t.Run("stopped engine core", func(t *testing.T) {
		core := sick.engineCore(t)
		must(t, syscall.Kill(core, syscall.SIGSTOP))
		defer func() { _ = syscall.Kill(core, syscall.SIGCONT) }()
		f.checkCostsNoRequest(t, sick, "hung")
		must(t, sick.answers(t.Context(), "/health"))
		must(t, syscall.Kill(core, syscall.SIGCONT))
		f.router.awaitStatus(t, sick, "symptom", "recovering")
		f.checkReturns(t, sick)
	})
	t.Run("asleep", func(t *testing.T) {
		// On a CPU, sleep keeps the weights, but stops the scheduler as it does on a GPU.
		sick.fetch(t, http.MethodPost, "/sleep?level=1", "").ok(t)
		f.checkCostsNoRequest(t, sick, "asleep")
		sick.fetch(t, http.MethodPost, "/wake_up", "").ok(t)
		f.checkReturns(t, sick)
	})
	t.Run("outside traffic", func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		var outsiders sync.WaitGroup
		for range 6 {
			outsiders.Go(func() {
				_, _ = sick.try(ctx, http.MethodPost, "/v1/completions", `{"prompt":"Count:","max_tokens":400,"ignore_eos":true}`)
			})
		}
		defer outsiders.Wait()
		defer stop()
		f.router.awaitStatus(t, sick, "reason", "it is busy with 6 requests that did not come through this router")
	})
}

// engineCore finds the process that runs the model, among those that the engine has started.
func (e *engine) engineCore(t *testing.T) int {
	t.Helper()
	all, err := procfs.AllProcs()
	must(t, err)
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.PGRP == e.pid && strings.Contains(stat.Comm, "EngineCor") {
			return p.PID
		}
	}
	t.Fatalf("%s has no engine core", e.name)
	return 0
}

// askOnEveryAPI sends 16 requests at once, streamed and not, and counts those that each replica served. All must succeed.
func (f *fleet) askOnEveryAPI(t *testing.T) (served map[string]int) {
	const turns = `"messages":[{"role":"user","content":"Hi"}],"max_tokens":4`
	served = map[string]int{}
	var mu sync.Mutex
	var clients sync.WaitGroup
	for path, members := range map[string]string{
		"/v1/chat/completions": turns, "/v1/messages": turns,
		"/v1/completions": `"prompt":"Hi","max_tokens":4`, "/v1/responses": `"input":"Hi","max_output_tokens":4`,
	} {
		for _, stream := range []bool{true, true, false, false} {
			clients.Go(func() {
				r, err := f.router.alice.try(t.Context(), http.MethodPost, path, fmt.Sprintf(`{"model":%q,"stream":%t,%s}`, model, stream, members))
				if err != nil || r.status != http.StatusOK || strings.Contains(r.body.Raw, `"error":{`) {
					t.Errorf("%s: %d %.300s, error %v", path, r.status, r.body.Raw, err)
				}
				mu.Lock()
				defer mu.Unlock()
				served[r.replica]++
			})
		}
	}
	clients.Wait()
	return served
}

// checkLongWork fills a replica's batch with unstreamed answers behind a prompt of most of its context.
func (f *fleet) checkLongWork(t *testing.T) {
	began := time.Now()
	var clients sync.WaitGroup
	for i := range 10 {
		prompt := "Count:"
		if i < 2 {
			prompt = strings.Repeat(fmt.Sprint("word ", i, " "), 400)
		}
		clients.Go(func() {
			body := fmt.Sprintf(`{"model":%q,"prompt":%q,"max_tokens":60,"ignore_eos":true}`, model, prompt)
			if r, err := f.router.alice.try(t.Context(), http.MethodPost, "/v1/completions", body); err != nil || r.status != http.StatusOK {
				t.Errorf("%d %.300s, error %v", r.status, r.body.Raw, err)
			}
		})
	}
	clients.Wait()
	t.Logf("the work took %s", time.Since(began).Round(time.Second))
	for _, family := range []string{"warmgate_ejections_total", "warmgate_retries_total"} {
		for _, series := range f.router.admin.scrape(t, family) {
			if series.GetCounter().GetValue() > 0 {
				t.Errorf("%s has %v", family, series)
			}
		}
	}
}

func (f *fleet) checkCostsNoRequest(t *testing.T, sick *engine, symptom string) {
	began := time.Now()
	served := make(chan map[string]int, 1)
	go func() { served <- f.askOnEveryAPI(t) }()
	f.router.awaitState(t, sick, "ejected")
	t.Logf("ejected after %s: %s", time.Since(began).Round(100*time.Millisecond), f.router.status(t, sick).Get("reason"))
	if got := (<-served)[sick.name]; got > 0 {
		t.Errorf("it served %d requests", got)
	}
	if got := f.router.status(t, sick).Get("symptom").String(); got != symptom {
		t.Errorf("its symptom is %q, want %q", got, symptom)
	}
}

func (f *fleet) checkReturns(t *testing.T, sick *engine) {
	f.router.awaitState(t, sick, "ready")
	f.router.awaitStatus(t, sick, "symptom", "")
	if served := f.askOnEveryAPI(t); served[sick.name] < 7 {
		t.Errorf("after its return, the replicas served %v", served)
	}
}
