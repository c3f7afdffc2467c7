package fleet

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// penaltyLife is how long a refusal counts as load, so that a replica that fails fast does not look idle.
	penaltyLife = time.Second
	// maxRestDoublings caps the rest of a replica that passes checks but breaks requests, at 16 intervals.
	maxRestDoublings = 4
)

var epoch = time.Now()

// passive is what requests have shown of a replica. Times are monotonic nanoseconds since epoch.
type passive struct {
	workedAt  atomic.Int64
	refusedAt atomic.Int64
	refusals  atomic.Int32 // in a row
	breaks    atomic.Int32 // in a row
	rests     atomic.Int32 // ejections for breaks, since the last success
}

// Load is the number of requests in flight from all routers, plus a penalty that doubles with each recent failure in a row.
func (r *Replica) Load(now time.Time) int { return r.InFlight() + r.PeerInFlight() + r.penalty(now) }

func (r *Replica) penalty(now time.Time) int {
	if n := r.refusals.Load(); n > 0 && now.Sub(epoch)-time.Duration(r.refusedAt.Load()) < penaltyLife {
		return 1 << min(n-1, 20)
	}
	return 0
}

// Working notes that r has just sent part of a good answer.
func (r *Replica) Working(now time.Time) { r.workedAt.Store(int64(now.Sub(epoch))) }

func (r *Replica) workedSince(t time.Time) bool { return r.workedAt.Load() > int64(t.Sub(epoch)) }

// Succeeded notes a whole good answer.
func (r *Replica) Succeeded(now time.Time) {
	r.Working(now)
	r.refusals.Store(0)
	r.breaks.Store(0)
	r.rests.Store(0)
	if r.Role != "" {
		r.failedPairs.Store(0)
		r.suspectUntil.Store(0)
		r.succeededAt.Store(int64(now.Sub(epoch)))
	}
}

// Busy notes that r shed a request. That is no sign of ill health.
func (r *Replica) Busy() {
	r.refusedAt.Store(int64(time.Since(epoch)))
	r.refusals.Add(1)
}

// Erred notes an error status. The request may be to blame, so only a check can eject r.
func (r *Replica) Erred() {
	r.Busy()
	signal(r.checkNow)
}

// Unreachable notes a failure to connect.
func (r *Replica) Unreachable(err error) {
	switch {
	case isLocal(err):
	case isAbsent(err):
		r.ejectIfReady(explain(err, r.fleet.Settings()), 0)
	default:
		r.Broke(err)
	}
}

// Broke notes a request that r reset, cut short or left unanswered. Several in a row eject it for a
// while, whatever its checks say, unless it is the last one that serves its model.
func (r *Replica) Broke(err error) {
	r.Erred()
	s := r.fleet.Settings()
	if breaks := int(r.breaks.Add(1)); breaks >= s.HealthFailures {
		r.rest(fmt.Sprintf("%d requests in a row broke; the last: %s", breaks, explain(err, s)))
	}
}

var errAbandoned = errors.New("its client gave up on an engine that was sending nothing to anyone")

// Abandoned notes a client that left after hearing nothing since the given time. A hung engine
// passes its checks, and clients give up long before the router's own timeouts.
func (r *Replica) Abandoned(silentSince time.Time) {
	if r.seemsHung(silentSince) {
		r.Broke(errAbandoned)
	}
}

func (r *Replica) seemsHung(silentSince time.Time) bool {
	return time.Since(silentSince) >= r.fleet.Settings().HealthTimeout && !r.workedSince(silentSince)
}

func (r *Replica) rest(reason string) {
	r.ejectIfReady(reason, r.fleet.Settings().HealthInterval<<min(r.rests.Load(), maxRestDoublings))
}

func (r *Replica) ejectIfReady(reason string, rest time.Duration) {
	if r.fleet.View().Healthy(r) == nil {
		return // Spares the lock when a crash breaks many requests at once.
	}
	r.fleet.change(func() {
		if r.state == Ready && (rest == 0 || r.fleet.View().hasStandIn(r)) {
			r.restUntil = time.Now().Add(rest)
			r.eject(reason)
			if rest > 0 {
				r.rests.Add(1)
			}
		}
	})
	signal(r.checkNow)
}

// isAbsent reports whether err proves that nothing listens at the address.
func isAbsent(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EHOSTUNREACH)
}

// isLocal reports whether the router ran out of descriptors or ports, which says nothing of the replica.
func isLocal(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.EADDRNOTAVAIL)
}
