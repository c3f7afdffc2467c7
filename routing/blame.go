package routing

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"
)

// The methods in this file take what a transport saw on one leg, and decide which replica it counts against.
// In a handoff, that may be the leg's partner.

// RecordOverload notes a 429 or a 503, which is no sign of ill health.
func (res *Reservation) RecordOverload() { res.Replica.recordFailure() }

// RecordError notes an error status or an error event. Accepted says that the engine may have begun work on the request.
func (res *Reservation) RecordError(accepted bool) {
	res.Replica.recordError()
	res.blame(fault{what: "it answered with an error", shared: accepted && res.awaitsBlocks()})
}

// RecordRefusal notes a status that normally blames the request, from an engine that also gives it for failures of its own.
func (res *Reservation) RecordRefusal() {
	res.blame(fault{what: "it refused a request that another replica served", doubtful: true})
}

// RecordDialError notes a failure to connect. Refused says that nothing listens at the address.
func (res *Reservation) RecordDialError(err error, refused bool) {
	if refused {
		res.Replica.Monitor.Unreachable(err)
		return
	}
	res.Replica.recordError()
	res.Replica.recordFault(describeFault(err), true)
}

// RecordReset notes a connection that was reset or cut short, or that
// stayed silent for too long, in which case err is [os.ErrDeadlineExceeded].
func (res *Reservation) RecordReset(err error) {
	shared := res.awaitsBlocks()
	if res.runsConcurrently() && (shared || res == res.lease.prefill) {
		// Concurrent legs wait for each other, so either one's silence may be the other's. A reset is its own.
		shared = errors.Is(err, os.ErrDeadlineExceeded)
	}
	if !shared {
		res.Replica.recordError()
	}
	res.blame(fault{what: describeFault(err), evident: true, shared: shared})
}

// describeFault never quotes the error's own text, which may hold what a server has echoed of the request.
func describeFault(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) {
		return "it timed out"
	}
	return "it sent no whole reply"
}

// blame notes a fault against the leg's replica, and against its partner too if it is shared.
func (res *Reservation) blame(f fault) {
	if !f.shared {
		res.noteFault(res.Replica, f)
		return
	}
	prefill, decoder := res.lease.prefill.Replica, res.lease.target.Replica
	prefill.recordFailedHandoff(decoder)
	decoder.recordFailedHandoff(prefill)
	res.noteFault(prefill, f)
	res.noteFault(decoder, f)
}

// RecordAbandoned notes a client that left after hearing nothing since the given time. The replica's
// silence then goes on without the request, or one whose clients all give up early would never be found hung.
func (res *Reservation) RecordAbandoned(silentSince time.Time) {
	r := res.Replica
	waited := r.router.now().Sub(silentSince)
	if !res.usesModel || waited < r.router.ReviewInterval() {
		return
	}
	r.router.withLock(func() {
		progress := r.progressAt.Load()
		if r.unansweredSince.Load() <= progress {
			r.unansweredSince.Store(max(r.clock(silentSince), progress+1))
			r.abandonedTokens = 0
		}
		if res.firstTextAt.Load() == 0 {
			r.abandonedTokens = max(r.abandonedTokens, res.uncached)
		}
	})
}

// awaitsBlocks reports whether the leg is a decoder that has yet to show, by generating text, that it has the prefill's blocks.
func (res *Reservation) awaitsBlocks() bool {
	l := res.lease
	return res != l.prefill && l.inHandoff && l.request.Record.TTFT == 0
}

func (res *Reservation) runsConcurrently() bool {
	return res.lease.inHandoff && res.Engine.Protocol.Traits().Concurrent
}
