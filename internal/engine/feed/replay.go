package feed

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// endOfReplay is the sequence number that follows a replay's last batch.
	endOfReplay = math.MaxUint64
	// highWaterMark is how many replies a ZeroMQ socket queues by default. vLLM drops those that do not fit.
	highWaterMark = 1000
	// maxRequests bounds the requests for one replay.
	maxRequests = 64
	// maxOverlap is as many batches as a publisher queues for a subscriber by default.
	maxOverlap = 100_000
)

var (
	errReplayStalled = errors.New("the engine does not answer")
	errReplayHole    = errors.New("batches are missing from the answer")
)

// replay asks the engine for the batches from s.next up to but not including until, and applies those that it
// still has. It returns how many it applied.
func (s *subscription) replay(ctx context.Context, until uint64) (replayed uint64, err error) {
	if s.source.Replay == "" {
		return 0, nil
	}
	// A long reply may lack its middle, its last batches or its end marker, so replay asks again for the rest.
	for range maxRequests {
		var n uint64
		n, err = s.requestReplay(ctx, until)
		replayed += n
		if err == nil && (n < highWaterMark || s.next == until) {
			return replayed, nil
		}
		if n == 0 {
			break
		}
	}
	return replayed, fmt.Errorf("replay from %s: %w", s.source.Replay, cmp.Or(err, errReplayHole))
}

// requestReplay has a connection of its own, so that no reply can be left over from an earlier request.
func (s *subscription) requestReplay(ctx context.Context, until uint64) (replayed uint64, err error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	watchdog := time.AfterFunc(s.feed.replayTimeout, func() { end(errReplayStalled) })
	defer watchdog.Stop()

	conn, err := s.feed.dialer.Dealer(ctx, s.source.Replay)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if err := conn.Send(nil, binary.BigEndian.AppendUint64(nil, s.next)); err != nil {
		return 0, err
	}
	for s.next < until {
		message, err := conn.Receive()
		if err != nil {
			return replayed, err
		}
		seq, batch, err := splitMessage(message)
		switch {
		case err != nil:
			return replayed, err
		case replayed > 0 && seq != s.next && seq != endOfReplay, seq < s.next:
			return replayed, errReplayHole
		case seq >= until:
			return replayed, nil
		}
		watchdog.Stop()
		if !s.nextKnown { // The index is about to hold past states of the engine's cache.
			s.setState(false, "")
		}
		if until == endOfReplay {
			s.overlap.add(seq, batch)
		}
		s.decode(seq, batch)
		replayed++
		watchdog.Reset(s.feed.replayTimeout)
	}
	return replayed, nil
}

// overlap holds digests of the replayed batches that may also arrive live. They tell such a duplicate from a
// restarted engine's batch with the same number.
type overlap struct {
	first   uint64
	digests []uint64
}

func (o *overlap) add(seq uint64, batch []byte) {
	if seq != o.first+uint64(len(o.digests)) {
		*o = overlap{first: seq}
	}
	o.digests = append(o.digests, xxhash.Sum64(batch))
	if len(o.digests) > maxOverlap {
		o.first++
		o.digests = o.digests[1:]
	}
}

// repeats reports whether a live batch has already been replayed. If so, it forgets the batches up to that one,
// which cannot arrive again.
func (o *overlap) repeats(seq uint64, batch []byte) bool {
	i := seq - o.first
	if i >= uint64(len(o.digests)) || o.digests[i] != xxhash.Sum64(batch) {
		return false
	}
	o.first = seq + 1
	o.digests = o.digests[i+1:]
	return true
}
