package proxy_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

const traceParent = "00-5f1c9a7e03d84b62a1e07c3b9d24f688-7a3e51c0b96d42f1-01"

// A tracestate may come in several fields, whose order matters.
var traced = []string{"traceparent: " + traceParent, "tracestate: b=2,a=1", "TRACESTATE: c=x:y"}

// postTraced writes the head by hand, to keep the names' case and the repeated field.
func postTraced(t *testing.T, router *kit.Router, body string) {
	t.Helper()
	router.Raw(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: router\r\nContent-Type: application/json\r\nCookie: mine\r\nContent-Length: %d\r\n%s\r\n\r\n%s",
		kit.ChatPath, len(body), strings.Join(traced, "\r\n"), body)).Reply().OK(t)
}

func traceOf(leg kit.Received) string {
	return fmt.Sprint(leg.Header.Values("Traceparent"), leg.Header.Values("Tracestate"))
}

func expectTraced(t *testing.T, what string, legs []kit.Received, count int) {
	t.Helper()
	kit.Equal(t, what+": legs", len(legs), count)
	for _, leg := range legs {
		kit.Equal(t, what+": trace", traceOf(leg), "["+traceParent+"] [b=2,a=1 c=x:y]")
	}
}

func TestTraceReachesEveryAttempt(t *testing.T) {
	busy := kit.NewMock(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	good := kit.NewMock(t, nil)
	router := kit.StartReady(t, roundRobin(t, busy.URL, good.URL))
	postTraced(t, router, kit.Chat)
	expectTraced(t, "first attempt", busy.Received(), 1)
	expectTraced(t, "retry", good.Received(), 1)

	router.Post(kit.ChatPath, kit.Chat).OK(t)
	kit.Equal(t, "trace of a request that has none", traceOf(good.Last()), "[] []")
}

func TestTraceReachesBothLegsOfEveryAttempt(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		f := startSplit(t, sim.Config{Engine: kind}, 1, 1)
		postTraced(t, f.Router, kit.Chat)
		postTraced(t, f.Router, kit.ChatStream)
		expectTraced(t, "prefill", f.prefills[0].all(), 2)
		expectTraced(t, "decoder", f.decoders[0].all(), 2)

		f = startSplit(t, sim.Config{Engine: kind}, 2, 2)
		f.decoders[0].SetFaults(sim.Faults{Status: http.StatusInternalServerError})
		postTraced(t, f.Router, kit.ChatStream)
		expectTraced(t, "failed decoder", f.decoders[0].all(), 1)
		expectTraced(t, "retry's prefill", f.prefills[1].all(), 1)
		expectTraced(t, "retry's decoder", f.decoders[1].all(), 1)
	})
}

func TestTraceReachesTheCallThatTokenizes(t *testing.T) {
	engine := startWorker(t, sim.Config{Events: true, Render: true}, "")
	cfg := kit.ExactConfig(t, engine.url+",events=tcp://"+engine.EventsAddr())
	cfg.Tokenizers = nil
	router := kit.StartReady(t, cfg)
	router.WaitExact()
	before := len(engine.all())
	postTraced(t, router, kit.Chat)

	calls := engine.all()[before:]
	expectTraced(t, "render and chat", calls, 2)
	kit.Equal(t, "first call", calls[0].Target, kit.ChatPath+"/render")
	kit.Equal(t, "its other headers", calls[0].Header.Get("Cookie"), "")
}
