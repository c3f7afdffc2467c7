package proxy_test

import (
	"bytes"
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

var engineKinds = []string{"vllm", "sglang", "trtllm"}

// splitFleet is a router in front of simulated prefills (a, b, …) and then decoders.
type splitFleet struct {
	*kit.Router
	t                  *testing.T
	prefills, decoders []*worker
	config             config.Config
}

// worker is a simulated engine behind a recorder that records what it is sent.
type worker struct {
	*sim.Engine
	url string
	// script, if set, answers the next leg in the engine's place.
	script atomic.Pointer[http.HandlerFunc]
	// successor, if set, gets all that is sent to the worker's address.
	successor atomic.Pointer[sim.Engine]
	// broken, if set, is a path that answers 500.
	broken atomic.Pointer[string]

	mu       sync.Mutex
	received []kit.Received
}

func startWorker(t *testing.T, cfg sim.Config, role config.Role) *worker {
	cfg.Role = string(role)
	w := &worker{Engine: kit.Sim(t, cfg)}
	relay := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: cmp.Or(w.successor.Load(), w.Engine).Addr()})
	}}
	relay.Transport, relay.FlushInterval = &http.Transport{DisableKeepAlives: true}, -1
	relay.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	relay.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	recorder := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if path := w.broken.Load(); path != nil && *path == r.URL.Path {
			out.WriteHeader(http.StatusInternalServerError)
			return
		}
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if strings.HasPrefix(r.URL.Path, "/v1/") && len(body) > 0 {
			w.mu.Lock()
			w.received = append(w.received, kit.Received{Target: r.RequestURI, Header: r.Header, Body: string(body)})
			w.mu.Unlock()
			if script := w.script.Swap(nil); script != nil {
				(*script)(out, r)
				return
			}
		}
		relay.ServeHTTP(out, r)
	}))
	t.Cleanup(recorder.Close)
	w.url = recorder.URL
	return w
}

func (w *worker) all() []kit.Received {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.received)
}

func (w *worker) last() kit.Received { return w.all()[len(w.all())-1] }

func startSplit(t *testing.T, engine sim.Config, prefills, decoders int, tune ...func(*splitFleet)) *splitFleet {
	t.Helper()
	f := &splitFleet{t: t}
	for range prefills {
		f.prefills = append(f.prefills, startWorker(t, engine, config.Prefill))
	}
	for range decoders {
		f.decoders = append(f.decoders, startWorker(t, engine, config.Decode))
	}
	f.configure()
	for _, change := range tune {
		change(f)
	}
	f.Router = kit.StartReady(t, f.config)
	return f
}

func (f *splitFleet) workers() []*worker { return slices.Concat(f.prefills, f.decoders) }

func (f *splitFleet) configure() {
	var urls []string
	for _, w := range f.workers() {
		urls = append(urls, w.url)
	}
	f.config = kit.ExactConfig(f.t, urls...)
	f.config.Routing, f.config.HealthInterval = "rr", time.Hour
	for i := range f.config.Backends {
		f.config.Backends[i].Role = config.Decode
		if i < len(f.prefills) {
			f.config.Backends[i].Role = config.Prefill
		}
	}
}

func refusing(f *splitFleet) { f.config.PrefillFallback = "refuse" }

func total(workers []*worker, count func(sim.Stats) int) (sum int) {
	for _, w := range workers {
		sum += count(w.Stats())
	}
	return sum
}

func transfers(s sim.Stats) int  { return s.Transfers }
func recomputed(s sim.Stats) int { return s.Recomputed }
func received(s sim.Stats) int   { return s.Requests }

// waitQuiet waits until no leg is left, in the router or in any engine.
func (f *splitFleet) waitQuiet() {
	f.t.Helper()
	f.WaitIdle()
	kit.Eventually(f.t, "no engine holds a leg", func() bool {
		return total(f.workers(), func(s sim.Stats) int { return s.Running + s.Waiting + s.Stalled + s.AwaitingPeer }) == 0
	})
}

func eachEngine(t *testing.T, kinds []string, test func(t *testing.T, kind string)) {
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) { test(t, kind) })
	}
}

func chatWith(fields string) string {
	return `{"model":"sim-model",` + fields + `"messages":[{"role":"user","content":"` + strings.Repeat("Tell me more. ", 20) + `"}]}`
}

// textOf joins the generated text of a reply of any API, streamed or not.
func textOf(body string) (text string) {
	for _, match := range regexp.MustCompile(`"(?:content|text|delta)":"([^"]*)"`).FindAllStringSubmatch(body, -1) {
		text += match[1]
	}
	return text
}
