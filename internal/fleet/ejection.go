package fleet

import (
	"fmt"
	"time"
)

// maxEjectionDoublings caps, at 16 health intervals, the ejection of a replica that passes checks but breaks requests.
const maxEjectionDoublings = 4

// CheckSoon implements routing.Monitor.
func (r *Replica) CheckSoon() {
	select {
	case r.checkNow <- struct{}{}:
	default:
	}
}

// Recheck implements routing.Monitor.
func (r *Replica) Recheck() <-chan struct{} {
	r.fleet.mu.Lock()
	defer r.fleet.mu.Unlock()
	if !r.checked {
		return r.firstCheck
	}
	r.CheckSoon()
	return r.nextCheck
}

// Unreachable implements routing.Monitor. The replica is ejected until a check passes.
func (r *Replica) Unreachable(err error) {
	r.ejectIfReady(func() {
		r.ejectedUntil = time.Now()
		r.eject(explain(err, r.fleet.Settings()))
	})
}

// Failing implements routing.Monitor. Enough failures in a row eject the replica for a
// while, whatever its checks say, unless it is the last one that serves its model.
func (r *Replica) Failing(what string, inRow int, last error) {
	s := r.fleet.Settings()
	if inRow < s.HealthFailures {
		return
	}
	r.ejectIfReady(func() {
		if !r.fleet.router.HasAlternative(r.Routed) {
			return
		}
		if r.Routed.SucceededSince(r.ejectedAt) {
			r.ejections = 0
		}
		r.ejectedAt = time.Now()
		r.ejectedUntil = r.ejectedAt.Add(s.HealthInterval << min(r.ejections, maxEjectionDoublings))
		r.ejections++
		r.eject(fmt.Sprintf("%d %s in a row broke; the last: %s", inRow, what, explain(last, s)))
	})
}

// ejectIfReady runs a function that may eject r, and publishes only if it did, since a crash breaks many requests at once.
func (r *Replica) ejectIfReady(mayEject func()) {
	f := r.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	if r.state == Ready && !r.leaving {
		mayEject()
		if r.state != Ready {
			f.publish()
		}
		r.CheckSoon()
	}
}

// eject keeps new requests from r. It never cuts those in flight.
func (r *Replica) eject(reason string) {
	r.state, r.reason = Ejected, reason
	r.since = time.Now()
	r.stopOnReady()
	r.fleet.metrics.Ejected(r.Name)
	r.fleet.log.Warn("replica ejected", "replica", r.Name, "reason", reason)
}
