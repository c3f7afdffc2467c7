package routing

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/warmgate/warmgate/inference"
)

func TestUnseenOutputCountsAtTheReplicasPaceInTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTestRouter(t, Options{Settings: Settings{Routing: ByExactCache}}, Converged)
		run := func(stream bool, outcome Outcome) inference.Usage {
			request := &Request{API: inference.Completions, Body: []byte("abcd"), Stream: stream}
			lease, err := r.Pick(t.Context(), request)
			if err != nil {
				t.Fatal(err)
			}
			lease.Target().Sent(time.Now())
			if stream {
				time.Sleep(time.Minute) // The wait for the first token is no part of the pace.
				lease.FirstToken(time.Now())
			}
			time.Sleep(2 * time.Second)
			lease.Done(outcome)
			return request.Record.Tokens
		}
		left := Outcome{Cause: "client_gone", Seen: Seen{Worked: true, Before: 2 * time.Second}}
		if got := run(false, left); got != (inference.Usage{Prompt: 4, Completion: 40}) {
			t.Errorf("on an unmeasured replica: %+v", got)
		}
		run(true, Outcome{Cause: "client_gone", Seen: Seen{Worked: true, Output: 500}})
		if got := run(false, left); got.Completion != 500 {
			t.Errorf("after a stream of 250 tokens a second: %+v", got)
		}
		r.replicas[0].verdict.Store(&Verdict{Symptom: Hung, Share: 1})
		if got := run(false, left); got != (inference.Usage{}) {
			t.Errorf("on a hung replica: %+v", got)
		}
	})
}
