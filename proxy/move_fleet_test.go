package proxy_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/routing"
)

// moveFleet is a router whose streams begin on its first replica, a.
type moveFleet struct {
	*kit.Router
	t       *testing.T
	engines []*sim.Engine
	oracle  *sim.Engine // like a, but out of the router's reach
}

// crawling is an engine on which an answer of longAnswer tokens takes half a minute.
var crawling = sim.Config{DecodeStep: 100 * time.Millisecond}

const longAnswer = 300

func startMoveFleet(t *testing.T, engines []sim.Config, tune ...func(*config.Config)) *moveFleet {
	t.Helper()
	oracle := engines[0]
	oracle.DecodeStep, oracle.Role = 0, ""
	f := &moveFleet{t: t, oracle: kit.Sim(t, oracle)}
	var urls []string
	for i, engine := range engines {
		f.engines = append(f.engines, kit.Sim(t, engine))
		urls = append(urls, f.engines[i].URL())
	}
	cfg := kit.Config(t, urls...)
	cfg.AccessLog, cfg.HealthInterval = "-", 100*time.Millisecond
	for i, engine := range engines {
		cfg.Backends[i].Role = config.Role(engine.Role)
	}
	for _, change := range tune {
		change(&cfg)
	}
	f.Router = kit.StartReady(t, cfg)
	return f
}

func resuming(times int) func(*config.Config) {
	return func(cfg *config.Config) { cfg.Resumes = times }
}

// streamOf is a streamed request of an API. Any fields end in a comma.
func streamOf(path, prompt string, tokens int, fields string) string {
	form := `"max_tokens":%d,"messages":[{"role":"user","content":%q}]`
	switch path {
	case "/v1/completions":
		form = `"max_tokens":%d,"prompt":%q`
	case responsesPath:
		form = `"max_output_tokens":%d,"input":%q`
	}
	return `{"model":"sim-model","stream":true,` + fields + fmt.Sprintf(form, tokens, prompt) + "}"
}

var shortStream = streamOf(kit.ChatPath, "Hello", 40, "")

// sentRequest is a request that is under way.
type sentRequest struct {
	path, body string
	headers    []string
	reply      <-chan kit.Reply
}

func chatRequest(body string, headers ...string) *sentRequest {
	return &sentRequest{path: kit.ChatPath, body: body, headers: headers}
}

// place returns once a has all the requests. It holds them until its faults are replaced.
func (f *moveFleet) place(ctx context.Context, requests ...*sentRequest) {
	f.t.Helper()
	setDrains := func(method string) {
		for _, replica := range f.Status().Replicas[1:] {
			if replica.Role != config.Prefill {
				f.Admin(method, "/api/v1/replicas/"+replica.Name+"/drain", "").OK(f.t)
			}
		}
	}
	setDrains(http.MethodPost)
	f.engines[0].SetFaults(sim.Faults{Stall: true})
	for _, r := range requests {
		r.reply = f.Go(ctx, r.path, r.body, r.headers...)
	}
	kit.Eventually(f.t, "a has the requests", func() bool { return f.engines[0].Stats().Stalled == len(requests) })
	setDrains(http.MethodDelete)
}

// cutOnA sends a request whose stream a breaks off.
func (f *moveFleet) cutOnA(r *sentRequest) *sentRequest {
	f.t.Helper()
	f.place(f.t.Context(), r)
	f.engines[0].SetFaults(sim.Faults{CutAfter: 8})
	return r
}

// run returns once each request has had some text from a.
func (f *moveFleet) run(ctx context.Context, requests ...*sentRequest) {
	f.t.Helper()
	f.place(ctx, requests...)
	f.engines[0].SetFaults(sim.Faults{})
	kit.Eventually(f.t, "the streams have text", func() bool {
		begun, later := f.Metric("warmgate_time_to_first_token_seconds_count"), f.Metric("warmgate_time_between_tokens_seconds_count")
		return int(begun) >= len(requests) && int(later) >= 3*len(requests)
	})
}

func (f *moveFleet) empty(name string) {
	f.t.Helper()
	f.Admin(http.MethodPost, "/api/v1/replicas/"+name+"/move", "").OK(f.t)
}

// whole fails the test unless the request gets the text that an engine gives it when nothing breaks.
func (f *moveFleet) whole(r *sentRequest) kit.Reply {
	f.t.Helper()
	reply := (<-r.reply).OK(f.t)
	want := f.Do(f.t.Context(), http.MethodPost, f.oracle.URL()+r.path, r.body).OK(f.t)
	kit.Equal(f.t, "error in "+r.body, raised(r.path, reply.Body), "")
	kit.Equal(f.t, "text of "+r.body, textOf(reply.Body), textOf(want.Body))
	return reply
}

// fails fails the test unless the request's SDK would raise, and the router gives that reason.
func (f *moveFleet) fails(r *sentRequest, reason string) routing.Explanation {
	f.t.Helper()
	reply := <-r.reply
	if raised(r.path, reply.Body) == "" {
		f.t.Fatalf("an SDK would not raise on %d %.2000s", reply.Status, reply.Body)
	}
	e := f.ended(reply)
	kit.Equal(f.t, "why it was not resumed", e.NotResumed, reason)
	return e
}

func (f *moveFleet) ended(reply kit.Reply) (e routing.Explanation) {
	f.t.Helper()
	kit.Eventually(f.t, "the request has ended", func() bool {
		e, _ = f.Explain(reply.Header.Get("X-Warmgate-Request-Id"))
		return e.Ended
	})
	return e
}

func movesIn(e routing.Explanation) string {
	var moves []string
	for _, m := range e.Moves {
		moves = append(moves, m.From+">"+m.To+" "+m.Cause)
	}
	return strings.Join(moves, ", ")
}

// waitQuiet waits until nothing of any request is left, in the router or in an engine.
func (f *moveFleet) waitQuiet() {
	f.t.Helper()
	f.WaitIdle()
	for _, engine := range f.engines {
		kit.Eventually(f.t, "the engine is idle", func() bool {
			s := engine.Stats()
			return s.Running+s.Waiting+s.Stalled == 0
		})
	}
}

func (f *moveFleet) waitHeldBy(engine int) {
	f.t.Helper()
	kit.Eventually(f.t, "an engine holds a request", func() bool { return f.engines[engine].Stats().Stalled == 1 })
}
