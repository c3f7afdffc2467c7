package routing

import (
	"context"
	"net/http"
	"time"

	"github.com/warmgate/warmgate/inference"
)

const (
	// recheckWait covers SGLang's health check, which takes over a second.
	recheckWait = 2 * time.Second
	maxRechecks = 4
)

const (
	causeNoReplica    = "no_ready_replica"
	causeUnknownModel = "model_not_found"
)

var errNoReplica = inference.Errorf(http.StatusServiceUnavailable, causeNoReplica, "No replica is ready.")

var errHolderNotReady = inference.Errorf(http.StatusServiceUnavailable, causeNoReplica, "The replica that holds this response is not ready.")

// Pick reserves a replica for a request, and a prefill too where the model is disaggregated. If all that could
// serve it are full, it waits in its model's queue. The request must not be changed or copied until [Lease.Done].
//
// The error is that of ctx, or an [*inference.Error] to send to the client. See also [Router.Refused].
func (r *Router) Pick(ctx context.Context, request *Request) (*Lease, error) {
	if request.Arrived.IsZero() {
		request.Arrived = r.now()
	}
	l := &request.lease
	*l = Lease{router: r, request: request}
	l.held = l.heldArray[:0]
	placed := false
	defer func() { // This also runs after a panic.
		if !placed {
			l.giveBack(r.now(), false)
		}
	}()
	err := l.admit(ctx)
	if err == nil && l.adapter {
		l.spread()
	}
	if mayPassAfterRecheck(err) {
		err = l.admitAfterRechecks(ctx, err)
	}
	if l.mayPassAfterSearch(err) {
		err = l.admitAfterSearch(ctx)
	}
	if err != nil {
		return nil, refusal(ctx, err)
	}
	l.sizePrompt()
	placed = true
	return l, nil
}

// refusal returns the error of ctx in place of err once the caller has given up.
func refusal(ctx context.Context, err *inference.Error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// Refused ends a request that never had a lease, be it that Pick refused it or that it did not get that far.
func (r *Router) Refused(request *Request, outcome Outcome) {
	request.Record.Outcome = outcome
	request.Record.Duration = r.now().Sub(request.Arrived)
	r.withLock(func() { r.decisions.close(request) })
}

func (l *Lease) admit(ctx context.Context) *inference.Error {
	if err := l.resolve(ctx); err != nil {
		return err
	}
	if l.request.Continues != nil {
		return l.placeOrWait(ctx, 0)
	}
	return l.placeOrWait(ctx, l.router.settings.Load().RetryBudget)
}

func mayPassAfterRecheck(err *inference.Error) bool {
	return err != nil && (err.Code == causeNoReplica || err.Code == causeUnknownModel)
}

// admitAfterRechecks waits for the health checks that may change a refusal: those of replicas that were just
// added, and of replicas that were shedding load, whose first requests afterwards would otherwise fail.
func (l *Lease) admitAfterRechecks(ctx context.Context, err *inference.Error) *inference.Error {
	v := l.router.view.Load()
	var checks []<-chan struct{}
	for _, replica := range v.unchecked {
		checks = append(checks, replica.Monitor.Recheck())
	}
	if p := v.pool(l.model); p != nil && err.Code == causeNoReplica {
		for _, replica := range p.overloaded[:min(len(p.overloaded), maxRechecks)] {
			checks = append(checks, replica.Monitor.Recheck())
		}
	}
	waiting, cancel := context.WithTimeout(ctx, recheckWait)
	defer cancel()
	for i := 0; i < len(checks) && mayPassAfterRecheck(err); i++ {
		select {
		case <-checks[i]:
		case <-waiting.Done():
		}
		err = l.admit(ctx)
	}
	return err
}

func (c *constraints) noReplica() *inference.Error {
	switch {
	case c.only != nil:
		return errHolderNotReady
	case c.length > 0:
		return inference.Errorf(http.StatusServiceUnavailable, causeNoReplica,
			"No replica of the model %q is ready whose context holds about %d tokens.", c.model, c.length)
	case c.model != "":
		return inference.Errorf(http.StatusServiceUnavailable, causeNoReplica, "No replica of the model %q is ready.", c.model)
	default:
		return errNoReplica
	}
}
