package routing

import (
	"context"
	"slices"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/pd"
)

// maxLeaving bounds the answers that move off one replica on purpose at once, since each is a prefill for another.
const maxLeaving = 16

// The values of [Record.NotResumed] that the router gives itself.
const (
	NoResumesLeft = "no_resumes_left"
	NoRetryBudget = "retry_budget"
	KillsEngines  = "two_engines_died"
)

// Move is the passing of a running answer to another replica.
type Move struct {
	// To is empty if the answer lacked only its last event, which the router has sent itself.
	From, To string
	// Cause is a fixed word: why the stream broke, or "drain".
	Cause string
	// Gap is how long the client went without an event.
	Gap time.Duration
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
}

// Moving reports whether the replica's running answers are to move elsewhere.
func (r *Replica) Moving() bool { return r.moving.Load() }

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
	case l.killsEngines(ctx):
		return KillsEngines
	}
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
	deaths := 0
	for _, s := range l.moves.suspicions {
		if s.Kind == Crashed || !s.Replica.survived(ctx, s.at) {
			deaths++
		}
	}
	return deaths >= 2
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

// BeginMove reports whether the answer may now try to leave a replica that is [Replica.Moving]. If so, call end once that has been settled.
func (l *Lease) BeginMove(from *Replica) (end func(), ok bool) {
	if !l.MayMove() || from.leaving.Load() >= maxLeaving {
		return nil, false
	}
	from.leaving.Add(1)
	l.moves.count++
	return func() { from.leaving.Add(-1) }, true
}

// Stayed takes back a [Lease.BeginMove] that has come to nothing.
func (l *Lease) Stayed() { l.moves.count-- }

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
}

// resolveContinuation holds a request to the model, the engine and the weights of the answer that it continues.
// It belongs to that answer's request, and so is neither limited nor held again.
func (l *Lease) resolveContinuation(ctx context.Context, v *view) *inference.Error {
	first := l.request.Continues
	l.constraints = constraints{
		model: first.model, adapter: first.adapter, base: first.base, notSGLang: first.notSGLang,
		like: first.target.Endpoint, tried: slices.Clone(first.moves.left),
	}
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

// generatesLike reports whether another replica would go on with this one's answers as it would itself.
func (e *Endpoint) generatesLike(other *Endpoint) bool {
	return e.Engine.Kind == other.Engine.Kind && e.Models[0].ID == other.Models[0].ID && pd.SameWeights(&e.Engine.Layout, &other.Engine.Layout)
}
