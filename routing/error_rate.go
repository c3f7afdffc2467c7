package routing

import (
	"fmt"
	"slices"
)

const (
	// errorMemory is about how many requests an error rate rests on.
	errorMemory = 16
	// From avoidedRate of errors a replica's share falls, and from ejectedRate it is ejected, if its peers have under a quarter of that.
	avoidedRate, ejectedRate = 0.2, 0.5
)

// A fault is a leg's failure that may count against its replica, depending on how the request ends.
type fault struct {
	replica *Replica
	what    string
	at      int64
	// evident says that the replica is blamed even if no other one serves the request, as for a reset.
	evident bool
	// doubtful says that it is blamed only if another one serves the request, as for a 400.
	doubtful bool
	// shared says that it was a failed handoff, which may be the partner's fault.
	shared bool
}

// noteFault keeps a request's first fault on a replica. A prefill that runs beside its decoder reports from another goroutine, so this takes the lock.
func (res *Reservation) noteFault(replica *Replica, f fault) {
	l := res.lease
	if !res.usesModel {
		return // Such a request clears no fault either.
	}
	f.replica, f.at = replica, replica.clock(l.router.now())
	l.router.withLock(func() {
		if !slices.ContainsFunc(l.faults, func(other fault) bool { return other.replica == f.replica }) {
			l.faults = append(l.faults, f)
			l.hasFaults.Store(true)
		}
	})
}

// settleFaults blames the replicas that a request failed on, once it has been served or has ended.
// A request that has failed on several replicas and was served by none is itself to blame.
func (l *Lease) settleFaults(served bool) {
	if !l.hasFaults.Load() {
		return
	}
	var faults []fault
	l.router.withLock(func() {
		// A long retry can outlast the outage that caused it.
		faults = slices.DeleteFunc(l.faults, func(f fault) bool { return f.at < f.replica.healthyAt })
		l.faults = nil
		l.hasFaults.Store(false)
	})
	if !served && l.retries.accepted > 1 {
		return
	}
	for _, f := range faults {
		r := f.replica
		tookPart := served && (r == l.target.Replica || l.inHandoff && r == l.prefill.Replica)
		if tookPart || f.doubtful && !served || f.shared && !r.suspect(l.router.now()) {
			continue
		}
		if f.doubtful {
			r.recordFailure()
		}
		r.recordFault(f.what, (served || f.evident) && r.successAt.Load() <= f.at)
	}
}

// recordFault counts a request that the replica has failed. Every fault raises its error rate, which is
// compared with its peers'. Only a certain one also extends the run of faults that ejects it.
func (r *Replica) recordFault(what string, certain bool) {
	var verdict *Verdict
	r.measure(func(m *measurements) {
		m.errorRate += (1 - m.errorRate) / errorMemory
		m.lastFault = what
		if certain {
			m.faultsInRow++
		}
		verdict = r.judgeFaultsInRow(m)
	})
	if verdict == nil || r.Verdict().Symptom.Stopped() {
		return
	}
	// A replica that fails everything does so fast, and cannot be left until the next review.
	r.router.withLock(func() {
		r.setVerdict(verdict)
		r.router.listAvoided()
	})
	r.Monitor.Sick(*verdict)
}

func (r *Replica) judgeFaultsInRow(m *measurements) *Verdict {
	if limit := r.router.settings.Load().EjectAfter; limit == 0 || m.faultsInRow < limit {
		return nil
	}
	reason := fmt.Sprintf("%d requests in a row broke; the last: %s", m.faultsInRow, m.lastFault)
	return &Verdict{Symptom: Failing, Reason: reason, Share: startingShare, Ejects: true}
}

// judgeErrors returns nil unless the replica is failing.
func (r *Replica) judgeErrors(m *measurements, usual *baseline) *Verdict {
	if verdict := r.judgeFaultsInRow(m); verdict != nil {
		return verdict
	}
	if m.errorRate < avoidedRate || usual.errorRate > m.errorRate/4 {
		return nil
	}
	return &Verdict{
		Symptom: Failing, Reason: fmt.Sprintf("it fails %.0f%% of its requests, far more than its peers; the last: %s", 100*m.errorRate, m.lastFault),
		Share: max((1-m.errorRate)*(1-m.errorRate), leastShare), Ejects: m.errorRate >= ejectedRate,
	}
}
