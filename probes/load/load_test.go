package load

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/result"
)

func TestMain(m *testing.M) { kit.Main(m) }

var short = result.Workload{InputTokens: 32, OutputTokens: 4}

func newSetup(t *testing.T, backends ...string) probes.Setup {
	return probes.Setup{Out: filepath.Join(t.TempDir(), "out"), Progress: io.Discard, Config: kit.Config(t, backends...)}
}

// saved returns the result as the next program would read it.
func saved(t *testing.T, setup probes.Setup, o Options) *result.Load {
	t.Helper()
	_, err := Run(t.Context(), setup, o)
	kit.Must(t, err)
	all, err := result.ReadAll(setup.Out)
	kit.Must(t, err)
	return all[0].(*result.Load)
}

// The second of two requests waits for the first, so its TTFT is twice the service time less the gap between them.
func TestSearchFindsASimulatorsRateWithinTenPercent(t *testing.T) {
	t.Parallel()
	const tokens, service, limit = 3000, 0.75, 0.9
	const want = 1 / (2*service - limit)
	engine := kit.Sim(t, sim.Config{PrefillRate: tokens / service, DecodeStep: time.Millisecond})
	o := Options{URL: engine.URL(), SLO: fmt.Sprintf("ttft.p99=%gs", limit), Arrivals: "constant", Requests: 2, Workload: result.Workload{InputTokens: tokens, OutputTokens: 1}}
	// A busy host can only slow the simulator, so too high a rate is wrong at once, and too low a one if it stays so.
	for range 4 {
		l := saved(t, newSetup(t), o)
		t.Log(l.Reason)
		if l.Capacity == nil {
			continue
		}
		if l.Capacity.Rate > want {
			break
		}
		if l.Capacity.Rate >= 0.9*want {
			return
		}
	}
	t.Errorf("want just under %.2f requests/s", want)
}

func TestURLOfAnEngineAndOfARouter(t *testing.T) {
	t.Parallel()
	o := Options{Workload: short, Requests: 6, Concurrencies: []int{3}, SLO: "e2e.p99=1h"}
	for _, kind := range []string{"vllm", "sglang", "trtllm"} {
		setup := newSetup(t)
		setup.Config.BackendKey = "the-engines-key"
		o.URL = kit.Sim(t, sim.Config{Engine: kind, APIKey: setup.Config.BackendKey}).URL() + "/v1/"
		l := saved(t, setup, o)
		s := l.Subject
		kit.Equal(t, "subject", fmt.Sprintln(s.Model, s.Engine, s.Shape, s.EngineVersion != "", l.Simulated), fmt.Sprintln(sim.DefaultModel, kind, "1", true, true))
		kit.Equal(t, "in flight", l.Capacity.InFlightPerReplica, l.Steps[0].PeakInFlight)
		kit.Equal(t, "doubts its p99", strings.Contains(fmt.Sprint(l.Limits), "In step 1, under 100 requests"), true)
	}
	o.URL = kit.StartReady(t, kit.Config(t, kit.Sim(t, sim.Config{}).URL())).Addr()
	l := saved(t, newSetup(t), o)
	kit.Equal(t, "behind a router", fmt.Sprintln(l.Subject.Shape == "", l.Capacity.InFlightPerReplica, l.Simulated, l.Steps[0].Succeeded), "true 0 true 6\n")
}

func TestFleetsAreMeasuredThroughTheRouter(t *testing.T) {
	t.Parallel()
	setup := newSetup(t)
	setup.Sim = true
	l := saved(t, setup, Options{Workload: result.Workload{Turns: 2, OutputTokens: 4}, Requests: 4, Concurrencies: []int{1, 2}})
	kit.Equal(t, "simulated", fmt.Sprintln(l.Subject.Shape, l.Subject.Routing, len(l.Steps), l.Steps[1].Succeeded), "2 exact 2 4\n")
	kit.Equal(t, "second turns find their first", *l.Steps[0].CachedTokens >= 2*256, true)

	setup = newSetup(t, kit.Sim(t, sim.Config{Role: "prefill"}).URL(), kit.Sim(t, sim.Config{Role: "decode"}).URL())
	setup.Config.Backends[0].Role, setup.Config.Backends[1].Role = config.Prefill, config.Decode
	l = saved(t, setup, Options{Workload: short, Routing: "rr", Requests: 4, Concurrencies: []int{2}, SLO: "e2e.p99=1h"})
	kit.Equal(t, "disaggregated", fmt.Sprintln(l.Subject.Shape, l.Steps[0].Succeeded, l.Capacity.InFlightPerReplica), fmt.Sprintln("1P1D", 4, l.Steps[0].PeakInFlight))
}

func TestServersThatCannotBeMeasured(t *testing.T) {
	t.Parallel()
	unlisted := httptest.NewServer(http.NotFoundHandler())
	defer unlisted.Close()
	for _, c := range []struct{ url, model, status, says string }{
		{kit.UnusedAddr(t), "", "BLOCKED_NOT_READY", "refused"},
		{kit.Sim(t, sim.Config{APIKey: "secret"}).URL(), "", "BLOCKED_NOT_READY", "WARMGATE_BACKEND_KEY"},
		{kit.Sim(t, sim.Config{MaxModelLen: 64}).URL(), "", "FAIL_REQUESTS", "http_400"},
		{unlisted.URL, "", "BLOCKED_NOT_READY", "--model"},
		{unlisted.URL, "m", "FAIL_REQUESTS", "http_404"},
	} {
		setup := newSetup(t)
		setup.Model = c.model
		if l := saved(t, setup, Options{URL: c.url}); l.Status != c.status || !strings.Contains(l.Reason, c.says) {
			t.Errorf("got %s: %s; want %s and %q", l.Status, l.Reason, c.status, c.says)
		}
	}
}

func TestBadInputStartsNothing(t *testing.T) {
	server, file := kit.NewMock(t, nil), filepath.Join(t.TempDir(), "input")
	kit.Must(t, os.WriteFile(file, []byte(`{"prompt":"a"}`+"\n{"), 0o600))
	for want, o := range map[string]Options{
		"--slo: ":                  {SLO: "fast"},
		"--url: ":                  {URL: "ftp://x"},
		"--routing: ":              {Routing: "best"},
		"--max-rate must":          {SLO: "ttft.p99=1s", MaxRate: -1},
		"bounds a search":          {MaxRate: 5},
		"goes with --rate":         {Arrivals: "constant"},
		"rate must be":             {Rates: []float64{1, 0}},
		"by itself":                {Trace: file, Workload: result.Workload{Kind: "chat"}},
		"line 2":                   {Workload: result.Workload{File: file}},
		"probe compare":            {},
		"line 1: want a session":   {Sessions: file},
		"--sessions is a workload": {Sessions: file, Trace: file},
		"their own pace":           {Workload: result.Workload{Kind: "agent"}, Rates: []float64{1}},
		"take one --speed":         {Workload: result.Workload{Kind: "agent"}, Speeds: []float64{1, 2}},
		"scale must be":            {Workload: result.Workload{Kind: "agent", Scale: 100}},
		"input-tokens does not":    {Workload: result.Workload{Kind: "agent", InputTokens: 9}},
		"only sessions are scaled": {Workload: result.Workload{Scale: 2}},
		"only for sessions":        {Concurrencies: []int{1}, Speeds: []float64{2}},
		"unknown API":              {Workload: result.Workload{API: "gemini"}},
	} {
		setup := newSetup(t, server.URL, server.URL+"/p", server.URL+"/d")
		if want == "probe compare" {
			setup.Config.Backends[1].Role, setup.Config.Backends[2].Role = config.Prefill, config.Decode
		}
		_, err := Run(t.Context(), setup, o)
		if _, bad := errors.AsType[probes.InputError](err); !bad || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if _, err := os.Stat(setup.Out); err == nil || len(server.Received()) > 0 {
			t.Errorf("%q started something", want)
		}
	}
}

func TestHalfOfTheTokensInTheFirstChunkIsNoPass(t *testing.T) {
	t.Parallel()
	const tokens, tokenTime = 32, 20 * time.Millisecond
	server := kit.NewMock(t, func(w http.ResponseWriter, _ *http.Request) {
		send := func(n int) {
			time.Sleep(time.Duration(n) * tokenTime)
			kit.Event(w, fmt.Sprintf(`{"choices":[{"index":0,"delta":{"content":%q}}]}`, strings.Repeat(" word", n)))
		}
		send(tokens / 2)
		for range tokens / 2 {
			send(1)
		}
		kit.Event(w, fmt.Sprintf(`{"choices":[{"index":0,"delta":{},"finish_reason":"length"}],"usage":{"prompt_tokens":8,"completion_tokens":%d}}`, tokens))
		kit.Event(w, "[DONE]")
	})
	l := saved(t, newSetup(t), Options{URL: server.URL, SLO: "tpot.p99=15ms", Concurrencies: []int{1}, Requests: 2, Workload: short})
	if step := l.Steps[0]; l.Outcome() == result.Pass || len(step.Errors) > 0 {
		t.Errorf("%s, with a TPOT of %+v and the errors %v", l.Status, step.TPOT, step.Errors)
	}
}

func TestTheRouterHidesNoFailure(t *testing.T) {
	t.Parallel()
	start := func(role string, faults sim.Faults) string {
		return kit.Sim(t, sim.Config{Role: role, Faults: faults}).URL()
	}
	converged := newSetup(t, start("", sim.Faults{}), start("", sim.Faults{Reset: true}))
	split := newSetup(t, start("prefill", sim.Faults{OmitHandoff: true}), start("decode", sim.Faults{}))
	split.Config.Backends[0].Role, split.Config.Backends[1].Role = config.Prefill, config.Decode
	for name, setup := range map[string]probes.Setup{"a replica that fails": converged, "a prefill that hands nothing off": split} {
		l := saved(t, setup, Options{Workload: short, Routing: "rr", Requests: 4, Concurrencies: []int{1}})
		kit.Equal(t, "status with "+name, l.Status, "FAIL_REQUESTS")
	}
}
