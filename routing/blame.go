package routing

import (
	"errors"
	"os"
	"time"
)

// The methods in this file take what a transport saw on one leg, and decide which replica it counts against.
// In a handoff, that may be the leg's partner.

var errAbandoned = errors.New("its client gave up on an engine that was sending nothing to anyone")

// RecordProgress notes that the replica has just sent part of a good answer.
func (res *Reservation) RecordProgress(now time.Time) {
	res.Replica.progressAt.Store(res.Replica.clock(now))
}

// RecordOverload notes a 429 or a 503, which is no sign of ill health.
func (res *Reservation) RecordOverload() { res.Replica.recordFailure() }

// RecordError notes an error status or an error event. Accepted says that the engine may have begun work on the request.
func (res *Reservation) RecordError(accepted bool) {
	res.Replica.recordError()
	if accepted && res.awaitsBlocks() {
		res.lease.recordFailedHandoff(nil)
	}
}

// RecordDialError notes a failure to connect. Refused says that nothing listens at the address.
func (res *Reservation) RecordDialError(err error, refused bool) {
	if refused {
		res.Replica.Monitor.Unreachable(err)
	} else {
		res.Replica.recordReset(err)
	}
}

// RecordReset notes a connection that was reset or cut short, or that
// stayed silent for too long, in which case err is [os.ErrDeadlineExceeded].
func (res *Reservation) RecordReset(err error) {
	shared := res.awaitsBlocks()
	if res.runsConcurrently() && (shared || res == res.lease.prefill) {
		// Concurrent legs wait for each other, so either one's silence may be the other's. A reset is its own.
		shared = errors.Is(err, os.ErrDeadlineExceeded)
	}
	if shared {
		res.lease.recordFailedHandoff(err)
	} else {
		res.Replica.recordReset(err)
	}
}

// RecordAbandoned notes a client that left after hearing nothing since the given time. This is how a
// hung engine shows: it passes its health checks, and clients give up long before the router's timeouts.
func (res *Reservation) RecordAbandoned(silentSince time.Time) {
	l := res.lease
	switch {
	case res.awaitsBlocks():
		if l.prefill.Replica.seemsHung(silentSince) || res.Replica.seemsHung(silentSince) {
			l.recordFailedHandoff(errAbandoned)
		}
	case res == l.prefill && res.runsConcurrently(): // The decoder's leg reports for both.
	case res.Replica.seemsHung(silentSince):
		res.Replica.recordReset(errAbandoned)
	}
}

// awaitsBlocks reports whether the leg is a decoder that has yet to show, by generating text, that it has the prefill's blocks.
func (res *Reservation) awaitsBlocks() bool {
	l := res.lease
	return res != l.prefill && l.inHandoff && l.request.Record.TTFT == 0
}

func (res *Reservation) runsConcurrently() bool {
	return res.lease.inHandoff && res.Engine.Protocol.Traits().Concurrent
}

func (l *Lease) recordFailedHandoff(err error) {
	l.prefill.Replica.recordFailedHandoff(l.target.Replica, err)
	l.target.Replica.recordFailedHandoff(l.prefill.Replica, err)
}
