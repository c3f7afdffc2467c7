package proxy_test

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// fragileFleet is a router in front of simulated engines, where a test can break whichever of them streams next.
type fragileFleet struct {
	*kit.Router
	next atomic.Pointer[breakage]
}

// breakage is the faults of one stream.
type breakage struct {
	faults sim.Faults
	sent   chan string // gets the body as the engine sent it
}

func startFragile(t *testing.T, kind string, split bool) *fragileFleet {
	f := &fragileFleet{}
	roles := []config.Role{"", ""}
	if split {
		roles = []config.Role{config.Prefill, config.Decode, config.Decode}
	}
	var urls []string
	for _, role := range roles {
		urls = append(urls, f.startEngine(t, sim.Config{Engine: kind, Role: string(role)}))
	}
	cfg := kit.ExactConfig(t, urls...)
	for i, role := range roles {
		cfg.Backends[i].Role = role
	}
	// Nearly every stream breaks, which must not eject a replica or spend the budget.
	cfg.Routing, cfg.HealthInterval, cfg.HealthFailures, cfg.RetryBudget = "rr", time.Hour, 1<<30, 1
	cfg.PrefillFallback, cfg.LogLevel = "refuse", slog.LevelDebug
	f.Router = kit.StartReady(t, cfg)
	return f
}

// startEngine returns the URL of an engine behind a relay, which gives the engine the faults that are due.
func (f *fragileFleet) startEngine(t *testing.T, cfg sim.Config) string {
	engine, transport := kit.Sim(t, cfg), &http.Transport{}
	t.Cleanup(transport.CloseIdleConnections)
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var sent strings.Builder
		begun := func() {}
		if cfg.Role != string(config.Prefill) && gjson.GetBytes(body, "stream").Bool() {
			if due := f.next.Swap(nil); due != nil {
				engine.SetFaults(due.faults)
				defer func() { due.sent <- sent.String() }()
				begun = func() { engine.SetFaults(sim.Faults{}) } // A stream keeps the faults that it began with.
			}
		}
		out := r.Clone(r.Context())
		out.URL.Scheme, out.URL.Host, out.RequestURI, out.Body = "http", engine.Addr(), "", io.NopCloser(bytes.NewReader(body))
		reply, err := transport.RoundTrip(out)
		begun()
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		defer reply.Body.Close()
		w.Header().Set("Content-Type", reply.Header.Get("Content-Type"))
		w.WriteHeader(reply.StatusCode)
		if _, err := io.Copy(io.MultiWriter(&sent, flushingWriter{w}), reply.Body); err != nil {
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(relay.Close)
	return relay.URL
}

type flushingWriter struct{ http.ResponseWriter }

func (w flushingWriter) Write(p []byte) (int, error) {
	defer w.ResponseWriter.(http.Flusher).Flush()
	return w.ResponseWriter.Write(p)
}

// refusal returns the router's latest reason for not resuming a stream.
func (f *fragileFleet) refusal() string {
	log := f.Log.String()
	line, _, _ := strings.Cut(log[max(0, strings.LastIndex(log, "answer not resumed")):], "\n")
	return line
}

// post sends a request whose first stream has the faults. It returns the client's reply, and the body of that first stream.
func (f *fragileFleet) post(t *testing.T, path, body string, faults sim.Faults) (kit.Reply, string) {
	t.Helper()
	due := &breakage{faults, make(chan string, 1)}
	f.next.Store(due)
	reply := f.Post(path, body)
	if f.next.Swap(nil) != nil {
		t.Fatalf("no engine streamed: %d %s", reply.Status, reply.Body)
	}
	return reply, <-due.sent
}
