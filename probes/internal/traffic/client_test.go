package traffic

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/result"
)

func sent(t *testing.T, target Target, o Options) result.Measurement {
	t.Helper()
	if o.Workload.Kind == "" {
		o.Workload = small
	}
	m, err := Run(t.Context(), target, o)
	kit.Must(t, err)
	return m
}

func events(data ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, event := range data {
			kit.Event(w, event)
		}
	}
}

func TestFailuresAreNamedAndOutsideGoodput(t *testing.T) {
	const key = "a-long-enough-secret"
	for _, c := range []struct {
		cause, says string
		handler     http.HandlerFunc
	}{
		{errorEvent, "boom", events(word, `{"error":{"message":"boom"}}`, done)},
		{errorEvent, "boom", events(word, `{"id":"1","object":"error","message":"boom"}`, done)},
		{errorEvent, "abort", events(word, `{"choices":[{"delta":{},"finish_reason":"abort"}]}`, done)},
		{errorEvent, "boom", events(word + "\n\nevent: error\ndata: boom")},
		{noDone, "[DONE]", events(word, usage(1))},
		{noDone, "finish reason", events(word, `{"choices":[{"index":1,"finish_reason":"stop"}]}`, done)},
		{empty, "no token", events(role, done)},
		{malformed, "choices", events(word[:20], done)},
		{notAStream, kit.Answer, nil},
		{cut, "EOF", func(w http.ResponseWriter, _ *http.Request) { kit.Event(w, word); kit.Hijack(w, "") }},
		{"http_401", "bad Bearer [hidden] \ufffd", func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, "bad "+r.Header.Get("Authorization")+" \xff"+strings.Repeat("x", 1<<20), http.StatusUnauthorized)
		}},
	} {
		m := sent(t, Target{URL: kit.NewMock(t, c.handler).URL, Key: key}, Options{Pace: atOnce(1), Requests: 2})
		kit.Equal(t, "measurement", fmt.Sprint(m.Errors, m.Offered, m.Succeeded, m.Goodput, m.TTFT), "map["+c.cause+":2] 2 0 0 <nil>")
		if example := m.FirstErrors[c.cause]; !strings.Contains(example, c.says) || len(example) > 400 {
			t.Errorf("the example of %s is %q", c.cause, example)
		}
	}
	kit.Equal(t, "refused", sent(t, Target{URL: kit.UnusedAddr(t)}, once).Errors[noConnection], 1)
}

func TestTimeoutEndsAnAnswerThatNeverDoes(t *testing.T) {
	endless := kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			kit.Event(w, word)
		}
	})
	kit.Equal(t, "errors", fmt.Sprint(sent(t, Target{URL: endless.URL, Timeout: 300 * milli}, once).Errors), "map[timeout:1]")
}

func TestConnectionClosedAsItIsReusedIsNoFailure(t *testing.T) {
	var n atomic.Int64
	server := kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		if n.Add(1) == 2 {
			kit.Hijack(w, "")
			return
		}
		events(word, done)(w, r)
	})
	kit.Equal(t, "succeeded", sent(t, Target{URL: server.URL}, Options{Pace: atOnce(1), Requests: 2}).Succeeded, 2)
}

func TestTLSAndAPathPrefix(t *testing.T) {
	server := kit.UnstartedMock(t, events(word, done))
	server.StartTLS()
	target := Target{URL: server.URL + "/team", TLS: server.Client().Transport.(*http.Transport).TLSClientConfig}
	kit.Equal(t, "succeeded", sent(t, target, Options{Pace: atOnce(2), Requests: 4}).Succeeded, 4)
	kit.Equal(t, "path", server.Last().Target, "/team/v1/chat/completions")
}

func TestInterruptClosesEveryOpenStream(t *testing.T) {
	const streams = 200
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var open atomic.Int64
	server := kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		kit.Event(w, word)
		if open.Add(1) == streams {
			cancel()
		}
		<-r.Context().Done()
		open.Add(-1)
	})
	m, err := Run(ctx, Target{URL: server.URL}, Options{Workload: small, Pace: atOnce(streams), Requests: 2 * streams})
	kit.Equal(t, "measurement", fmt.Sprint(err, m.Interrupted, m.PeakInFlight, m.Errors), "<nil> true 200 map[]")
	kit.Eventually(t, "the server sees all leave", func() bool { return open.Load() == 0 })
}

func TestRunningOutOfSocketsIsTheGeneratorsFault(t *testing.T) {
	for errno, bound := range map[syscall.Errno]bool{syscall.EMFILE: true, syscall.EADDRNOTAVAIL: true, syscall.ECONNREFUSED: false} {
		m := modelled(t.Context(), t, once, func(context.Context, *request, *stream) *requestError {
			return dialFailure(&net.OpError{Op: "dial", Err: os.NewSyscallError("socket", errno)})
		})
		kit.Equal(t, errno.Error(), m.GeneratorBound, bound)
	}
}
