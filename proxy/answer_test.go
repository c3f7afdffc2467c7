package proxy_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

const (
	roleEvent    = `data: {"id":"scripted","choices":[{"delta":{"role":"assistant","content":""}}]}` + "\n\n"
	scriptedText = `data: {"id":"scripted","choices":[{"delta":{"content":"Hi"}}]}` + "\n\n"
	errorEvent   = `data: {"error":{"message":"Internal server error","code":500}}` + "\n\n"
	doneEvent    = "data: [DONE]\n\n"
)

// streams has w answer its next leg with events, and then do as after does.
func (w *worker) streams(events string, after func(io.Writer)) {
	w.script.Store(new(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(out, events) // The test finds what is missing.
		_ = http.NewResponseController(out).Flush()
		after(out)
	})))
}

func end(io.Writer) {}
func cut(io.Writer) { panic(http.ErrAbortHandler) }

func TestStreamThatFailsBeforeItsFirstTextIsRetried(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		for events, after := range map[string]func(io.Writer){errorEvent: end, roleEvent + errorEvent + doneEvent: end, roleEvent: cut} {
			f := startSplit(t, sim.Config{Engine: kind}, 2, 1)
			f.decoders[0].streams(events, after)
			reply := f.Post(kit.ChatPath, kit.ChatStream).OK(t)
			if strings.Contains(reply.Body, "scripted") || strings.Contains(reply.Body, `"error"`) || !strings.HasSuffix(reply.Body, doneEvent) {
				t.Errorf("after %q, the client got %q", events, reply.Body)
			}
			kit.Equal(t, "prefill", reply.Header.Get("X-Warmgate-Prefill"), "b")
			kit.Equal(t, "retries", f.Metric("warmgate_retries_total"), 1)
		}
	})
}

func TestErrorEventAfterTextReachesTheClientAsItWas(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		const events = roleEvent + scriptedText + errorEvent + doneEvent
		for _, resumes := range []int{0, 2} {
			f := startSplit(t, sim.Config{Engine: kind}, 2, 1, func(f *splitFleet) { f.config.Resumes = resumes })
			f.decoders[0].streams(events, end)
			// The penalty has the answer generated again, and the simulator does not repeat the script.
			kit.Equal(t, "reply", f.Post(kit.ChatPath, chatWith(`"stream":true,"presence_penalty":1,`)).OK(t).Body, events)
			f.WaitMetric(1, "warmgate_errors_total", `cause="engine_stream_error"`)
			kit.Equal(t, "retries", f.Metric("warmgate_retries_total"), float64(min(resumes, 1)))
		}
	})
}

func TestErrorEventBeforeTextThatIsNotRetriedBecomesItsStatus(t *testing.T) {
	eachEngine(t, engineKinds, func(t *testing.T, kind string) {
		f := startSplit(t, sim.Config{Engine: kind}, 1, 1)
		f.decoders[0].streams(roleEvent+errorEvent+doneEvent, end)
		f.Post(kit.ChatPath, kit.ChatStream).Refused(t, http.StatusInternalServerError, "engine_stream_error")
	})
}

func TestBackgroundResponsesIDIsNotHeldBack(t *testing.T) {
	const created = `{"type":"response.created","response":{"id":"r","background":true}}`
	router, _ := mockRouter(t, func(w http.ResponseWriter, r *http.Request) {
		kit.Event(w, created)
		<-r.Context().Done()
	}, func(cfg *config.Config) { cfg.KeepAlive = time.Hour })
	open(t, router, responsesPath).until(created + "\n\n")
}
