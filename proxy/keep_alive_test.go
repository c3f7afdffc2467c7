package proxy_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

const comment = ": keep-alive\n\n"

func commentingOften(cfg *config.Config) { cfg.KeepAlive = 5 * time.Millisecond }

// openStream is a reply that is read bit by bit.
type openStream struct {
	*http.Response
	t    *testing.T
	read []byte
}

func open(t *testing.T, router *kit.Router, path string) *openStream {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, router.URL+path, strings.NewReader(streamedBody(path)))
	kit.Must(t, err)
	request.Header.Set("Content-Type", "application/json")
	reply, err := router.Client.Do(request) //nolint:bodyclose // The context's end closes it.
	kit.Must(t, err)
	kit.Equal(t, "status", reply.StatusCode, http.StatusOK)
	return &openStream{Response: reply, t: t}
}

// until reads until the stream so far ends with suffix.
func (s *openStream) until(suffix string) {
	s.t.Helper()
	for b := []byte{0}; !strings.HasSuffix(string(s.read), suffix); s.read = append(s.read, b...) {
		_, err := io.ReadFull(s.Body, b)
		kit.Must(s.t, err)
	}
}

// events reads to the end, and returns all but the comments.
func (s *openStream) events() (string, error) {
	rest, err := io.ReadAll(s.Body)
	return strings.ReplaceAll(string(s.read)+string(rest), comment, ""), err
}

func TestCommentsKeepAWaitingStreamOpenAndRetriesStillWork(t *testing.T) {
	eachAPI(t, func(t *testing.T, kind, path string) {
		slow, good := kit.Sim(t, sim.Config{Engine: kind}), kit.Sim(t, sim.Config{Engine: kind})
		cfg := roundRobin(t, slow.URL(), good.URL())
		commentingOften(&cfg)
		router := kit.StartReady(t, cfg)
		slow.SetFaults(sim.Faults{Stall: true})
		stream := open(t, router, path)
		stream.until(comment + comment)
		kit.Equal(t, "headers", stream.Header.Get("Content-Type")+stream.Header.Get("X-Accel-Buffering"), "text/event-streamno")
		kit.Equal(t, "id", len(stream.Header.Get("X-Request-Id")), 24)
		slow.SetFaults(sim.Faults{Reset: true})
		events, err := stream.events()
		kit.Must(t, err)
		kit.Equal(t, "text", textOf(events), textOf(router.Do(t.Context(), http.MethodPost, good.URL()+path, streamedBody(path)).OK(t).Body))
		kit.Equal(t, "retries", router.Metric("warmgate_retries_total"), 1)
		kit.Equal(t, "failures", router.Metric("warmgate_errors_total"), 0)
	})
}

func TestFailureAfterCommentsIsTheAPIsErrorEvent(t *testing.T) {
	eachAPI(t, func(t *testing.T, kind, path string) {
		for faults, want := range map[sim.Faults]struct{ cause, message string }{
			{Status: 400}:     {"engine_rejected", "Simulated fault."},
			{QueueFull: true}: {"engine_busy", "The request queue is full."},
			{Reset: true}:     {"engine_reset", "The engine ended the connection without a valid reply."},
		} {
			engine := kit.Sim(t, sim.Config{Engine: kind})
			cfg := roundRobin(t, engine.URL())
			commentingOften(&cfg)
			router := kit.StartReady(t, cfg)
			engine.SetFaults(sim.Faults{Stall: true})
			stream := open(t, router, path)
			engine.SetFaults(faults)
			events, err := stream.events()
			kit.Equal(t, "raised", raised(path, events), want.message)
			kit.Equal(t, "broken", err != nil, true)
			router.WaitMetric(1, "warmgate_errors_total", `cause="`+want.cause+`"`)
		}
	})
}

func TestCommentsCoverBothLegsOfAHandoff(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		f := startSplit(t, sim.Config{Engine: kind}, 1, 1, func(f *splitFleet) { commentingOften(&f.config) })
		for _, slow := range f.workers() {
			slow.SetFaults(sim.Faults{Stall: true})
			stream := open(t, f.Router, kit.ChatPath)
			stream.until(comment + comment)
			slow.SetFaults(sim.Faults{})
			events, err := stream.events()
			kit.Must(t, err)
			kit.Equal(t, "whole", strings.HasSuffix(events, doneEvent), true)
		}
	})
}

func TestCommentsComeOnlyBetweenEvents(t *testing.T) {
	resume := make(chan struct{})
	router, _ := mockRouter(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, scriptedText+scriptedText[:20])
		_ = http.NewResponseController(w).Flush()
		select {
		case <-resume:
		case <-t.Context().Done():
		}
		_, _ = io.WriteString(w, scriptedText[20:]+doneEvent)
	}, commentingOften)
	stream := open(t, router, kit.ChatPath)
	stream.until(scriptedText + comment + comment)
	close(resume)
	events, err := stream.events()
	kit.Must(t, err)
	kit.Equal(t, "events", events, scriptedText+scriptedText+doneEvent)
}

func TestCommentsLeaveTheStatusOfQueuedAndUnstreamedRequestsAlone(t *testing.T) {
	engine := kit.Sim(t, sim.Config{})
	cfg := kit.Config(t, engine.URL())
	commentingOften(&cfg)
	cfg.MaxInFlight, cfg.QueueTimeout = 1, 40*cfg.KeepAlive
	router := kit.StartReady(t, cfg)
	engine.SetFaults(sim.Faults{Stall: true})
	unstreamed := router.Go(t.Context(), kit.ChatPath, kit.Chat)
	kit.Eventually(t, "the slot is taken", func() bool { return engine.Stats().Stalled == 1 })
	router.Post(kit.ChatPath, kit.ChatStream).Refused(t, http.StatusServiceUnavailable, "queue_timeout")
	engine.SetFaults(sim.Faults{Status: http.StatusBadRequest})
	kit.Equal(t, "unstreamed", (<-unstreamed).Status, http.StatusBadRequest)
}

func TestRetryThatWaitsInTheQueueKeepsItsStatus(t *testing.T) {
	engines, urls := sims(t, 2)
	cfg := roundRobin(t, urls...)
	cfg.MaxInFlight, cfg.KeepAlive, cfg.QueueTimeout = 1, time.Second, 1500*time.Millisecond
	router := kit.StartReady(t, cfg)
	engines[0].SetFaults(sim.Faults{Stall: true})
	engines[1].SetFaults(sim.Faults{Reset: true})
	router.Go(t.Context(), kit.ChatPath, kit.Chat)
	kit.Eventually(t, "the good replica is full", func() bool { return engines[0].Stats().Stalled == 1 })
	router.Post(kit.ChatPath, kit.ChatStream).Refused(t, http.StatusServiceUnavailable, "queue_timeout")
}

func TestCommentsNeverReachAConnectionsNextReply(t *testing.T) {
	engine := kit.Sim(t, sim.Config{DecodeStep: 100 * time.Microsecond})
	cfg := kit.Config(t, engine.URL())
	cfg.KeepAlive = 50 * time.Microsecond
	router := kit.StartReady(t, cfg)
	conn := router.Raw(strings.Repeat(rawPost(kit.ChatStream)+rawPost(kit.Chat), 30))
	comments := 0
	for range 30 {
		comments += strings.Count(conn.Reply().OK(t).Body, comment)
		kit.Equal(t, "an unstreamed reply's first byte", conn.Reply().OK(t).Body[0], '{')
	}
	kit.Equal(t, "there were comments", comments > 0, true)
}

func TestEnginesCommentsPassWhenTheRouterSendsNone(t *testing.T) {
	router, _ := mockRouter(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, ": ping\n\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}, func(cfg *config.Config) { cfg.KeepAlive = 0 })
	open(t, router, kit.ChatPath).until(": ping\n\n")
}
