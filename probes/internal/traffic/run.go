package traffic

import (
	"cmp"
	"context"
	"iter"
	"sync"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/probes/result"
)

// Run sends the traffic, and waits for every answer. If ctx ends first, it returns what was measured,
// marked as interrupted and without the requests that this cut short.
func Run(ctx context.Context, target Target, o Options) (result.Measurement, error) {
	w, err := newWriter(target, cmp.Or(chosenAPI(o.Workload), inference.Chat), o.ExtraBody)
	if err != nil {
		return result.Measurement{}, err
	}
	c, err := newClient(target)
	if err != nil {
		return result.Measurement{}, err
	}
	defer c.close()
	m, err := measure(ctx, o, w, newSource(o, w).requests(), c.send)
	m.Simulated = c.simulated.Load()
	return m, err
}

type sender func(context.Context, *request, *stream) *requestError

type run struct {
	Options
	runSize
	tally   *tally
	send    sender
	began   time.Time
	pending sync.WaitGroup
	// stop ends the sending, and lets the requests in flight finish.
	stop context.CancelFunc
}

func measure(ctx context.Context, o Options, w writer, requests iter.Seq2[*request, error], send sender) (result.Measurement, error) {
	e, err := o.size()
	if err != nil {
		return result.Measurement{}, err
	}
	next, done := iter.Pull2(requests)
	defer done()
	sending, stop := context.WithCancel(ctx)
	defer stop()
	r := &run{Options: o, runSize: e, tally: newTally(o, e.requests), send: send, began: time.Now(), stop: stop}
	defer r.reportProgress()()
	switch {
	case HasSessions(o.Workload):
		r.replay(ctx, sending, w)
	case o.Pace.Arrivals == Concurrency:
		err = r.closedLoop(ctx, sending, next)
	default:
		err = r.openLoop(ctx, sending, next)
	}
	gaveUp := sending.Err() != nil && ctx.Err() == nil
	r.pending.Wait()
	m := r.tally.sum(time.Since(r.began), gaveUp)
	m.Interrupted = ctx.Err() != nil
	return m, err
}

// openLoop makes each request before it is due, so that making it is no part of its latency.
func (r *run) openLoop(ctx, sending context.Context, next func() (*request, error, bool)) error {
	var due time.Duration
	for n := range r.requests {
		request, err, more := next()
		if err != nil || !more {
			return err
		}
		due = r.nextDue(n, due, request.at)
		at := r.began.Add(due)
		// An overdue timer is ready at once, so the pause alone might not notice that sending has stopped.
		if sending.Err() != nil || !pause.For(sending, time.Until(at)) {
			break
		}
		r.pending.Go(func() { r.attempt(ctx, request, at, time.Since(at)) })
	}
	return nil
}

// closedLoop sends a request whenever one ends. Its lag is the time between the two.
func (r *run) closedLoop(ctx, sending context.Context, next func() (*request, error, bool)) error {
	freed := make(chan time.Time, r.Pace.Concurrency)
	for n := 0; r.requests == 0 || n < r.requests; n++ {
		free := time.Now()
		if n >= r.Pace.Concurrency {
			free = <-freed
		}
		if sending.Err() != nil || n > 0 && r.Duration > 0 && free.Sub(r.began) >= r.Duration {
			break
		}
		request, err, more := next()
		if err != nil || !more {
			return err
		}
		r.pending.Go(func() {
			now := time.Now()
			r.attempt(ctx, request, now, now.Sub(free))
			freed <- time.Now()
		})
	}
	return nil
}

func (r *run) attempt(ctx context.Context, request *request, due time.Time, lag time.Duration) {
	sent := time.Since(r.began)
	s := newStream(request.api, request.codes != nil || request.answered != nil)
	r.tally.enter(sent, lag)
	failed := r.send(ctx, request, s)
	r.tally.leave(sent, time.Since(r.began))
	switch {
	case failed == nil:
		r.tally.succeed(newSuccess(s, request, r.began, due))
		if request.answered != nil {
			request.answered(s.answer)
		}
	case ctx.Err() == nil:
		r.tally.fail(failed)
	}
	if r.GiveUp && r.tally.sloUnreachable() {
		r.stop()
	}
}
