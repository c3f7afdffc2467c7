package proxy_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

const (
	textEvent      = `{"choices":[{"delta":{"content":"x"}}]}`
	finishedChoice = `{"choices":[{"finish_reason":"stop"}]}`
)

func TestEachChunkIsRelayedAtOnce(t *testing.T) {
	seen := make(chan struct{})
	router, _ := mockRouter(t, func(w http.ResponseWriter, _ *http.Request) {
		for i := range 20 {
			kit.Event(w, strconv.Itoa(i))
			<-seen
		}
	})
	reply, err := http.ReadResponse(router.Raw(rawPost(kit.ChatStream)).In, nil)
	kit.Must(t, err)
	defer reply.Body.Close()
	for i := range 20 {
		want := fmt.Sprintf("data: %d\n\n", i)
		got := make([]byte, len(want))
		_, err := io.ReadFull(reply.Body, got)
		kit.Must(t, err)
		kit.Equal(t, "event", string(got), want)
		seen <- struct{}{}
	}
}

func TestWithoutResumingACutStreamFailsVisiblyAndIsNotReplayed(t *testing.T) {
	a, b := kit.Sim(t, sim.Config{}), kit.Sim(t, sim.Config{})
	a.SetFaults(sim.Faults{CutAfter: 3})
	b.SetFaults(sim.Faults{CutAfter: 3})
	cfg := kit.Config(t, a.URL(), b.URL())
	cfg.Resumes = 0
	router := kit.StartReady(t, cfg)
	reply := router.Post(kit.ChatPath, kit.ChatStream)
	if !errors.Is(reply.Err, io.ErrUnexpectedEOF) || !strings.Contains(reply.Body, `"code":"stream_cut"`) || strings.Contains(reply.Body, "[DONE]") {
		t.Errorf("error %v after %s", reply.Err, reply.Body)
	}
	kit.Equal(t, "generations", a.Stats().Requests+b.Stats().Requests, 1)
	router.WaitMetric(1, "warmgate_errors_total", `cause="stream_cut"`)
}

func TestEveryFramingOfACutReplyIsAFailure(t *testing.T) {
	const events = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
	const stream = "data: {}\n\ndata: [DONE]\n\n"
	for raw, whole := range map[string]bool{
		"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\n{":                         false,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\n{":            false,
		events + "Transfer-Encoding: chunked\r\n\r\na\r\ndata: {}\n\n\r\nzz\r\n": false,
		events + "\r\ndata: {}\n\n":                                              false,
		events + "\r\n" + stream:                                                 true,
		events + "\r\n" + strings.TrimSpace(stream):                              true,
		events + "Content-Length: 24\r\n\r\n" + stream:                           true,
		"HTTP/1.0 200 OK\r\n\r\n" + finishedChoice:                               true,
		"HTTP/1.0 200 OK\r\n\r\n" + finishedChoice[:20]:                          false,
		"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n":                           false,
	} {
		router, _ := mockRouter(t, func(w http.ResponseWriter, _ *http.Request) { kit.Hijack(w, raw) })
		looksWhole := func(r kit.Reply) bool { return r.Err == nil && r.Status == http.StatusOK }
		kit.Equal(t, raw+" over HTTP/1.1", looksWhole(router.Post(kit.ChatPath, kit.Chat)), whole)
		old := strings.Replace(rawPost(kit.Chat), "HTTP/1.1", "HTTP/1.0", 1)
		reply := router.Raw(old).Reply()
		kit.Equal(t, raw+" over HTTP/1.0", looksWhole(reply), whole)
		_, body, _ := strings.Cut(raw, "\r\n\r\n")
		if whole {
			kit.Equal(t, "body over HTTP/1.0", reply.Body, body)
		}
		router.WaitIdle()
	}
}

func TestOnlySilenceEndsAStream(t *testing.T) {
	const idle = 500 * time.Millisecond
	router, _ := mockRouter(t, func(w http.ResponseWriter, r *http.Request) {
		tick := time.Tick(idle / 20)
		for range 50 {
			kit.Event(w, textEvent)
			<-tick
		}
		<-r.Context().Done()
	}, func(cfg *config.Config) {
		cfg.StreamIdleTimeout, cfg.FirstByteTimeout, cfg.UploadTimeout = idle, 2*idle, 2*idle
	})
	reply := router.Post(kit.ChatPath, kit.ChatStream)
	kit.Equal(t, "events", strings.Count(reply.Body, textEvent), 50)
	kit.Equal(t, "ends in a timeout", reply.Err != nil && strings.Contains(reply.Body, "engine_timeout"), true)
}

func TestClientThatStopsReadingIsDropped(t *testing.T) {
	router, _ := mockRouter(t, func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			kit.Event(w, strings.Repeat("x", 64<<10))
		}
	}, func(cfg *config.Config) { cfg.SendTimeout = 100 * time.Millisecond })
	router.Raw(rawPost(kit.ChatStream))
	router.WaitMetric(1, "warmgate_errors_total", `cause="client_stalled"`)
	router.WaitIdle()
}

func TestFirstTokenIsTheFirstTextNotTheRole(t *testing.T) {
	speak := make(chan struct{})
	router, _ := mockRouter(t, func(w http.ResponseWriter, _ *http.Request) {
		kit.Event(w, `{"choices":[{"delta":{"role":"assistant","content":""}}]}`)
		kit.Event(w, `{"choices":[{"delta":{"content":""}}]}`)
		<-speak
		for range 3 {
			kit.Event(w, textEvent)
		}
		kit.Event(w, `{"choices":[],"usage":{"prompt_tokens":40,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":32}}}`)
		kit.Event(w, "[DONE]")
	})
	reply, err := http.ReadResponse(router.Raw(rawPost(kit.ChatStream)).In, nil)
	kit.Must(t, err)
	defer reply.Body.Close()
	kit.Equal(t, "first tokens after the role", router.Metric("warmgate_time_to_first_token_seconds_count"), 0)
	close(speak)
	_, err = io.Copy(io.Discard, reply.Body)
	kit.Must(t, err)
	kit.Equal(t, "first tokens", router.Metric("warmgate_time_to_first_token_seconds_count"), 1)
	kit.Equal(t, "gaps", router.Metric("warmgate_time_between_tokens_seconds_count"), 2)
	for kind, want := range map[string]float64{"prompt": 40, "completion": 7, "cached": 32} {
		kit.Equal(t, kind, router.Metric("warmgate_tokens_total", `kind="`+kind+`"`), want)
	}
}

func TestErrorEventUnder200CountsAsAFailure(t *testing.T) {
	engine := kit.Sim(t, sim.Config{})
	engine.SetFaults(sim.Faults{ErrorAfter: 2})
	router := kit.StartReady(t, kit.Config(t, engine.URL()))
	router.Post(kit.ChatPath, kit.ChatStream).OK(t)
	kit.Equal(t, "failures", router.Metric("warmgate_errors_total", `cause="engine_stream_error"`), 1)
}
