package routing

import (
	"slices"
	"sync/atomic"
)

// maxLeaving bounds the answers that move off one replica on purpose at once, since each is a prefill for another.
const maxLeaving = 16

// emptying is the state of a replica whose running answers are to go on elsewhere.
type emptying struct {
	on      atomic.Bool
	leaving atomic.Int32 // answers that are trying to move off it
	// These count since it was last turned on.
	moved, finished         atomic.Int64
	peerMoved, peerFinished atomic.Int64
}

// set is called under the router's lock.
func (e *emptying) set(on bool) {
	if e.on.Load() != on {
		e.moved.Store(0)
		e.finished.Store(0)
		e.on.Store(on)
	}
}

// moving reports whether the replica is to be emptied. One that is about to stop is, once others can do its work.
func (e *Endpoint) moving() bool {
	return e.Replica.Role != Prefill && (e.Moving || e.Terminating && !e.stillServes)
}

// Moving reports whether the replica's running answers are to move elsewhere.
func (r *Replica) Moving() bool { return r.emptying.on.Load() }

// Emptied counts the requests, from all routers, that have moved off a [Replica.Moving] replica, and those that have ended there.
func (r *Replica) Emptied() (moved, finished int) {
	e := &r.emptying
	if !e.on.Load() {
		return 0, 0
	}
	return int(e.moved.Load() + e.peerMoved.Load()), int(e.finished.Load() + e.peerFinished.Load())
}

// countFinished is called before the lease's slot is released, so that an idle replica's counts are whole.
func (l *Lease) countFinished() {
	request := l.request
	isClients := request.Pin == nil && (request.Continues == nil || request.Stream)
	if replica := l.target.Replica; replica.Moving() && isClients {
		replica.emptying.finished.Add(1)
	}
}

// BeginMove reports whether the answer may now try to leave a replica that is [Replica.Moving]. If so, [Lease.Left] or [Lease.Stayed] must follow.
func (l *Lease) BeginMove(from *Replica) bool {
	c := l.continuing()
	canTake := func(e *Endpoint) bool { return e.Replica != from && c.allows(e) }
	c.tried = nil
	if !l.MayMove() || !l.keptItsWeights() || !slices.ContainsFunc(c.endpoints(l.router.view.Load()), canTake) {
		return false
	}
	if from.emptying.leaving.Add(1) > maxLeaving {
		from.emptying.leaving.Add(-1)
		return false
	}
	l.moves.count++
	return true
}

// Left ends a [Lease.BeginMove] whose answer has gone on elsewhere.
func (l *Lease) Left(from *Replica) {
	from.emptying.leaving.Add(-1)
	from.emptying.moved.Add(1)
}

// Stayed takes back a [Lease.BeginMove] that has come to nothing. If another replica broke in the try, b names it.
func (l *Lease) Stayed(from *Replica, b Break) {
	from.emptying.leaving.Add(-1)
	l.moves.count--
	if b.Replica != nil {
		l.suspect(b)
		l.moves.left = append(l.moves.left, b.Replica)
	}
}
