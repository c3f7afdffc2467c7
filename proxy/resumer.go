package proxy

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/proxy/resume"
	"github.com/warmgate/warmgate/routing"
)

// What is kept for resuming may take 1/resumableShare of MaxBuffered, which leaves room for uploads and queues.
const resumableShare = 4

// moveAgainAfter is how long an answer stays on a replica that it could not leave for want of another.
const moveAgainAfter = 2 * time.Second

const causeDrain = "drain"

// The values of routing.Record.NotResumed that the transport gives.
const (
	notKept      = "memory"
	notSupported = "unsupported_request"
	notFaithful  = "not_faithful"
	notPlaced    = "no_replica"
)

// errMoved ends the relay of a reply whose answer has gone on elsewhere.
var errMoved = errors.New("the answer has moved")

// resumer lets a client's stream outlive its replica. While it is active, it keeps the request's body and a log of what the client has been sent.
type resumer struct {
	forwarder *forwarder // the client's
	active    bool
	log       resume.Log
	body      *requestBody
	charged   int64 // to the server's counts, for the log

	nextMove time.Time
	stays    bool // it cannot be moved on purpose
	requests int  // that were made for it
	from     string
	latest   *move // the one that has had the answer last
}

// protect is called once a stream has begun. It reports whether the resumer has taken over the request's body.
func (r *resumer) protect(body *requestBody) bool {
	f := r.forwarder
	a, request, record := &f.answer, &f.request, &f.request.routed.Record
	if !request.view.Stream || a.api == inference.Other || !a.head.Events || a.leg != &f.target || !f.server.router.Resumes() {
		return false
	}
	if request.route.API == inference.Other || request.view.Sequences > 1 || !f.lease.MayMove() {
		record.NotResumed = notSupported
		return false
	}
	r.body, r.active, r.from = body, true, record.Replica
	f.server.resumable.Add(int64(cap(body.bytes)))
	f.target.slot.SetResumable(true)
	r.charge()
	record.Unprotected = !r.active
	return r.active
}

// keep takes what the client is being sent.
func (r *resumer) keep(p []byte) {
	r.log.Add(p)
	if int64(r.log.Size()) != r.charged {
		r.charge()
	}
}

// charge gives the protection up once all streams together hold too much.
func (r *resumer) charge() {
	f := r.forwarder
	more := int64(r.log.Size()) - r.charged
	r.charged += more
	f.server.buffered.Add(more)
	// A move that is under way still reads the body.
	if f.server.resumable.Add(more) > f.settings.MaxBuffered/resumableShare && r.requests == 0 {
		record := &f.request.routed.Record
		record.Unprotected, record.NotResumed = true, notKept
		r.release()
	}
}

func (r *resumer) release() {
	if !r.active {
		return
	}
	f := r.forwarder
	r.active = false
	f.target.slot.SetResumable(false)
	f.server.buffered.Add(-r.charged)
	f.server.resumable.Add(-r.charged - int64(cap(r.body.bytes)))
	r.log.Reset()
	f.request.forgetBody()
	r.body.release()
}

// wantsMove reports whether an answer should pause, to try leaving a replica that is being emptied.
func (r *resumer) wantsMove(a *answer, now time.Time) bool {
	return r.active && a.leg.slot.Replica.Moving() && !r.stays && now.After(r.nextMove) && !a.midEvent && !a.observer.Ended
}

// moveOff tries to go on elsewhere while the present leg is merely not read. That leg is
// closed only once the new one has proved itself, so an answer that cannot move loses nothing.
func (r *resumer) moveOff(from *forwarder) (moved bool) {
	lease := r.forwarder.lease
	r.nextMove = time.Now().Add(moveAgainAfter / 8)
	end, ok := lease.BeginMove(from.target.slot.Replica)
	if !ok {
		return false
	}
	m := &move{resumer: r, cause: causeDrain, paused: from, settled: end}
	m.run()
	if m.wrote {
		return true
	}
	end()
	lease.Stayed()
	r.nextMove = time.Now().Add(moveAgainAfter)
	r.stays = m.broke.Replica != nil || errors.Is(m.err, resume.ErrUnfaithful)
	return false
}

// rescue goes on with an answer whose stream has broken, and reports whether any more of it has reached the client.
func (r *resumer) rescue(cut *inference.Error) bool {
	f := r.forwarder
	f.lease.Leave()
	r.latest = &move{err: cut, cut: cut, broke: f.breakOf(cut)}
	r.persist()
	return len(f.request.routed.Record.Moves) > 0
}

// persist tries another replica for as long as the latest has failed and the router allows it.
func (r *resumer) persist() {
	f := r.forwarder
	record := &f.request.routed.Record
	for m := r.latest; m.err != nil && !f.clientGone() && f.answer.outErr == nil; m = r.latest {
		switch {
		case m.broke.Replica != nil:
			record.NotResumed = f.lease.Resume(f.ctx, m.broke)
		case errors.Is(m.err, resume.ErrUnfaithful):
			record.NotResumed = notFaithful
		default:
			record.NotResumed = notPlaced
		}
		if record.NotResumed != "" {
			f.server.log.Debug("answer not resumed", "id", f.request.routed.ID, "reason", record.NotResumed, "error", m.err)
			return
		}
		(&move{resumer: r, cause: m.cut.Code, cut: m.cut}).run()
	}
}

// finish ends an answer that has left its first replica.
func (r *resumer) finish() (outcome routing.Outcome, err error) {
	f, m := r.forwarder, r.latest
	a := &f.answer
	if m.err == nil && m.usage.Reported {
		a.observer.SetUsage(m.usage)
	}
	outcome = routing.Outcome{Status: a.head.Status, Usage: a.observer.Usage}
	switch {
	case m.err == nil || a.observer.Ended && a.outErr == nil:
		return outcome, nil
	case a.outErr != nil || f.clientGone():
		outcome.Cause = a.clientFault()
	default:
		cut := cmp.Or(m.cut, openai.ErrUnfinished)
		outcome.Cause = cut.Code
		a.tell(cut)
	}
	return outcome, m.err
}

// isBreak reports whether another replica could do better than one whose answer has ended so.
func isBreak(cut *inference.Error) bool {
	return cut.Status >= http.StatusInternalServerError || cut.Status == http.StatusTooManyRequests
}

// breakOf describes the failure of the forwarder's target.
func (f *forwarder) breakOf(cut *inference.Error) routing.Break {
	b := routing.Break{Replica: f.lease.Target().Replica}
	switch {
	case cut.Code == openai.ErrAborted.Code || cut.Transient() || b.Replica.Asleep():
		b.Kind = routing.Aborted
	case cut.Code == errEngineStopped.Code || f.answer.leg != nil && cut == f.answer.observer.Failure && cut != openai.ErrUnfinished:
		b.Kind = routing.Crashed
	}
	return b
}
