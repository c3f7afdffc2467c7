package routing

import (
	"context"
	"slices"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/pause"
)

// A broken answer waits up to replicaWait for another replica to become ready.
const replicaWait, replicaPoll = 5 * time.Second, 50 * time.Millisecond

// CauseDrain is the [Move.Cause] of an answer whose replica was being emptied.
const CauseDrain = "drain"

// The values of [Record.NotResumed].
const (
	NotKept       = "memory"
	NotSupported  = "unsupported_request"
	NotFaithful   = "not_faithful"
	NotPlaced     = "no_replica"
	NoResumesLeft = "no_resumes_left"
	NoRetryBudget = "retry_budget"
	KillsEngines  = "two_engines_died"
	NewWeights    = "weights_changed"
)

// NotResumedReasons lists the values of [Record.NotResumed].
var NotResumedReasons = []string{NotKept, NotSupported, NotFaithful, NotPlaced, NoResumesLeft, NoRetryBudget, KillsEngines, NewWeights}

// Move is the passing of a running answer to another replica.
type Move struct {
	// To is empty if the answer lacked only its last event, which the router has sent itself.
	From, To string
	// Cause is a fixed word: why the stream broke, or [CauseDrain].
	Cause string
	// At is the time since the request arrived, and Gap how long the client had by then gone without text.
	At, Gap time.Duration
}

// A Break is the loss of a replica in the middle of an answer.
type Break struct {
	Replica *Replica
	Kind    BreakKind
}

// BreakKind says what a [Break] shows of the engine.
type BreakKind uint8

// The kinds of break.
const (
	Cut     BreakKind = iota // the connection has ended or gone silent, and the engine may be well
	Aborted                  // the engine has given the answer up in good order
	Crashed                  // the engine has reported a failure of its own, or has hung
)

// suspicion is a break that the request itself may have caused.
type suspicion struct {
	Break
	at int64 // by the replica's clock
}

// moves is what a lease keeps of its answer's moves.
type moves struct {
	count      int
	left       []*Replica
	suspicions []suspicion
	moved      bool // the lease's own replica no longer has the answer
	// kept are the slots of a move's finished requests, which its next one takes over. They are guarded by the router's lock.
	kept []*Replica
}

// MayMove reports whether the answer could move once more.
func (l *Lease) MayMove() bool {
	return l.moves.count < l.router.settings.Load().Resumes && l.only == nil && !l.searching && l.request.Pin == nil
}

// SetResumable says whether the leg's answer could go on elsewhere, so that it need not wait for a replica that has hung.
func (res *Reservation) SetResumable(resumable bool) { res.resumable.Store(resumable) }

// Resume takes a break, and returns "" if the answer may go on through a request whose [Request.Continues]
// is this lease. Otherwise it returns a fixed word that says why not.
func (l *Lease) Resume(ctx context.Context, b Break) (refusal string) {
	r := l.router
	l.suspect(b)
	l.moves.left = append(l.moves.left, b.Replica)
	switch {
	case !l.MayMove():
		return NoResumesLeft
	case !l.keptItsWeights():
		return NewWeights
	case l.killsEngines(ctx):
		return KillsEngines
	}
	l.awaitAnother(ctx)
	r.withLock(func() {
		if !r.budget.has(r.now()) {
			refusal = NoRetryBudget
			return
		}
		r.budget.spend()
		l.moves.count++
	})
	return refusal
}

// awaitAnother waits a little if other replicas could go on with the answer but none is ready. The
// answer would otherwise fail, or spend its moves at once on the replica that has just failed it.
func (l *Lease) awaitAnother(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, replicaWait)
	defer cancel()
	c := l.continuing()
	couldServe := func(e Endpoint) bool {
		return len(e.Models) > 0 && !e.Removed && e.Replica.Role != Prefill && c.allows(&e)
	}
	for v := l.router.view.Load(); slices.ContainsFunc(v.endpoints, couldServe) && !slices.ContainsFunc(c.endpoints(v), c.allows); v = l.router.view.Load() {
		if !pause.For(ctx, replicaPoll) {
			return
		}
	}
}

// keptItsWeights reports whether the answer's weights are known, which they are not if its first replica has changed them under it.
func (l *Lease) keptItsWeights() bool {
	return len(l.request.Record.Moves) > 0 || l.target.keptItsWeights(l.router.view.Load())
}

func (l *Lease) suspect(b Break) {
	e := l.router.view.Load().healthy[b.Replica]
	if expected := e != nil && e[0].Terminating; b.Kind != Aborted && !expected {
		l.moves.suspicions = append(l.moves.suspicions, suspicion{b, b.Replica.clock(l.router.now())})
	}
}

// killsEngines reports whether two engines have died while they had the request, which must then not go round the fleet.
func (l *Lease) killsEngines(ctx context.Context) bool {
	if len(l.moves.suspicions) < 2 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, recheckWait)
	defer cancel()
	dead := map[*Replica]bool{}
	for _, s := range l.moves.suspicions {
		if s.Kind == Crashed || !s.Replica.survived(ctx, s.at) {
			dead[s.Replica] = true
		}
	}
	return len(dead) >= 2
}

// survived reports whether the replica passes a health check, and has been healthy since the given time.
func (r *Replica) survived(ctx context.Context, since int64) (survived bool) {
	if checked := r.Monitor.Recheck(); checked != nil {
		select {
		case <-checked:
		case <-ctx.Done():
			return false
		}
	}
	r.router.withLock(func() { survived = r.router.view.Load().healthy[r] != nil && r.healthyAt < since })
	return survived
}

// Leave gives back the lease's slots while its request goes on, since the answer is no longer on its replica.
func (l *Lease) Leave() {
	l.moves.moved = true
	l.router.withLock(func() {
		now := l.router.now()
		l.router.endTurn(l, now)
		l.release(l.target, now)
	})
}

// Moved records that the client has begun to get its answer from another replica.
func (l *Lease) Moved(move Move) {
	record := &l.request.Record
	record.Moves = append(record.Moves, move)
	if move.To != "" {
		record.Replica = move.To
	}
	l.router.withLock(func() { l.router.decisions.moved(l.request) })
}

// keepSlot stops a move that takes several requests from having to wait for a slot with each. The caller holds the lock.
func (l *Lease) keepSlot(res *Reservation) {
	first := l.request.Continues
	if first != nil && !l.request.Stream && (res.usesModel || len(first.moves.kept) == 0) {
		res.Replica.inFlight.Add(1)
		first.moves.kept = append(first.moves.kept, res.Replica)
	}
}

// placeInKeptSlots is placeOrEnqueue for a request that continues an answer. The caller holds the lock.
func (l *Lease) placeInKeptSlots(now time.Time) (p placement, w *waiter) {
	moves := &l.request.Continues.moves
	for _, replica := range moves.kept {
		replica.inFlight.Add(-1)
	}
	p, w = l.router.placeOrEnqueue(l, now)
	for _, replica := range moves.kept {
		replica.inFlight.Add(1)
	}
	if w != nil || !l.request.NeedsNoModel { // A tokenizer's answer takes no time, and may come from any replica.
		l.request.Continues.freeKeptSlots(now)
	}
	return p, w
}

// EndMove is called once a move has no more requests to send, however it went.
func (l *Lease) EndMove() { l.router.withLock(func() { l.freeKeptSlots(l.router.now()) }) }

func (l *Lease) freeKeptSlots(now time.Time) {
	for _, replica := range l.moves.kept {
		replica.inFlight.Add(-1)
		l.router.fillSlots(replica, now)
	}
	l.moves.kept = nil
}

// resolveContinuation holds a request to the model, the engine and the weights of the answer that it continues.
// It belongs to that answer's request, and so is neither limited nor held again.
func (l *Lease) resolveContinuation(ctx context.Context, v *view) *inference.Error {
	l.constraints = l.request.Continues.continuing()
	l.request.Record.Model = l.model
	if !l.request.NeedsNoModel {
		l.retries.accepted = 1 // If this engine fails too, only Resume may decide on a third.
	}
	isLeft := func(e *Endpoint) bool { return l.allows(e) && !e.Replica.Verdict().Symptom.Stopped() }
	if !slices.ContainsFunc(l.endpoints(v), isLeft) {
		l.tried = nil // A replica that is still healthy has lost no more than a connection.
	}
	err := l.resolvePrompt(ctx, v)
	if l.turn != nil {
		l.turn.admitted = true
	}
	return err
}

// continuing returns the constraints of a request that continues the lease's answer.
func (l *Lease) continuing() constraints {
	return constraints{
		model: l.model, adapter: l.adapter, base: l.base, notSGLang: l.notSGLang, like: l.target.Endpoint, tried: slices.Clone(l.moves.left),
	}
}
