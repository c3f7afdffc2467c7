package dispatch

import (
	"net/http"
	"time"

	"github.com/warmgate/warmgate/inference"
)

const (
	// recheckWait covers SGLang's health check, which takes over a second.
	recheckWait = 2 * time.Second
	maxRechecks = 4
)

// Admit makes the whole routing decision, and sends nothing. Start calls it.
func (x *Exchange) Admit() *inference.Error {
	try := func() *inference.Error {
		if err := x.resolve(); err != nil {
			return err
		}
		return x.waitForReplica(x.settings.RetryBudget)
	}
	err := try()
	if !mayPassSoon(err) {
		return err
	}
	// Fresh verdicts may change the answer: on replicas that were just added, and on those that
	// were ejected while shedding load, whose first requests afterwards would otherwise fail.
	view := x.d.fleet.View()
	var verdicts []<-chan struct{}
	for _, replica := range view.Unchecked {
		verdicts = append(verdicts, replica.Recheck())
	}
	if pool := view.PoolOf(x.Model); pool != nil && err.Code == causeNoReplica {
		for _, replica := range pool.Busy[:min(len(pool.Busy), maxRechecks)] {
			verdicts = append(verdicts, replica.Recheck())
		}
	}
	giveUp := time.Now().Add(recheckWait)
	for i := 0; i < len(verdicts) && mayPassSoon(err); i++ {
		ctx, done := x.waits.context(time.Until(giveUp))
		select {
		case <-verdicts[i]:
		case <-ctx.Done():
		}
		done()
		err = try()
	}
	return err
}

func mayPassSoon(err *inference.Error) bool {
	return err != nil && (err.Code == causeNoReplica || err.Code == causeUnknownModel)
}

// waitForReplica seats x, queueing if all that could serve x are at their cap.
func (x *Exchange) waitForReplica(retryCredit float64) *inference.Error {
	d, now := x.d, time.Now()
	var w *waiter
	d.mu.Lock()
	d.budget.earn(retryCredit)
	d.decisions.open(x)
	p, full := d.place(&x.claim, now)
	if full {
		w = d.enqueue(&x.claim, now)
	}
	d.mu.Unlock()

	x.take(p)
	switch {
	case p.main.replica != nil:
		return nil
	case !full:
		return x.noReplica()
	case w == nil:
		return inference.Errorf(http.StatusTooManyRequests, "queue_full",
			"Every replica is at its limit of requests, and the queue of %d is full.", x.settings.QueueSize)
	default:
		return x.waitInQueue(w)
	}
}

func (x *Exchange) waitInQueue(w *waiter) *inference.Error {
	ctx, done := x.waits.context(x.settings.QueueTimeout - x.QueueWait)
	defer done()
	select {
	case p := <-w.granted:
		x.take(p)
	case <-ctx.Done():
		x.take(x.d.withdraw(w))
	}
	x.QueueWait += time.Since(w.arrived)
	switch {
	case x.isAborted():
		return errClientGone
	case x.main.replica != nil:
		return nil
	case ctx.Err() != nil:
		return inference.Errorf(http.StatusServiceUnavailable, "queue_timeout", "No replica had room within %s.", x.settings.QueueTimeout)
	default:
		return x.noReplica()
	}
}

func (x *Exchange) noReplica() *inference.Error {
	switch {
	case x.claim.holder != nil:
		return inference.Errorf(http.StatusServiceUnavailable, causeNoReplica, "The replica that holds this response is not ready.")
	case x.claim.model != "":
		return inference.Errorf(http.StatusServiceUnavailable, causeNoReplica, "No replica of the model %q is ready.", x.claim.model)
	default:
		return inference.Errorf(http.StatusServiceUnavailable, causeNoReplica, "No replica is ready.")
	}
}
