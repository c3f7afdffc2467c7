//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"
)

// longAnswer makes a chat run to longAnswerTokens unless it is cancelled.
const longAnswerTokens = 1900

var longAnswer = params{"max_tokens": longAnswerTokens, "extra_body": params{"ignore_eos": true}}

func (f *fleet) checkCancel(t *testing.T) {
	for _, form := range forms {
		t.Run(form.name, func(t *testing.T) {
			before := f.generated(t)
			f.sdk.begin(t, f.router.alice, chat.method, chat.request(form.stream, longAnswer))
			if form.stream {
				// With the next step, this shows that events are relayed while the engine runs.
				f.sdk.nextEvent(t)
			}
			e := f.awaitRunning(t)
			if r := f.sdk.cancel(t); r.err != "CancelledError" {
				t.Fatalf("the call ended by itself: %d %s %s", r.status, r.err, r.body.Raw)
			}

			// Unstreamed, llama.cpp notices a closed connection only after a second with no
			// other reply to give, so a faster poll would keep the request alive.
			e.awaitEvery(t, 2*time.Second, 30*time.Second, func() error {
				if running := e.metric(t, e.spec.runningMetric); running != 0 {
					return fmt.Errorf("%d still running after the cancel", running)
				}
				return nil
			})
			// A fast machine could have gone idle by finishing the answer.
			generated := f.generated(t)[e] - before[e]
			t.Logf("%s stopped after %d of %d tokens", e.name, generated, longAnswerTokens)
			if generated > longAnswerTokens/2 {
				t.Error("the engine kept generating")
			}
			f.router.awaitStatus(t, e, "in_flight", "0")
		})
	}
}

// awaitRunning returns the engine whose own metrics show a request running.
func (f *fleet) awaitRunning(t *testing.T) (busy *engine) {
	t.Helper()
	f.router.await(t, time.Minute, func() error {
		for _, e := range f.engines {
			if e.metric(t, e.spec.runningMetric) > 0 {
				busy = e
				return nil
			}
		}
		return errors.New("no engine is running a request")
	})
	return busy
}
