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
	// routerQueue is how many replies ZeroMQ queues by default. vLLM drops those that overflow it.
	routerQueue = 1000
	// maxRequests bounds the requests for one replay.
	maxRequests = 64
	// maxOverlap is as many batches as a publisher queues for a subscriber by default.
	maxOverlap = 100_000
)

var (
	errReplayStalled = errors.New("the engine does not answer")
	errReplayHole    = errors.New("batches are missing from the answer")
)

// replay applies the batches from next on and before until, as far as the engine still has them.
// It returns how many those were.
func (s *subscription) replay(ctx context.Context, until uint64) (replayed uint64, err error) {
	if s.source.Replay == "" {
		return 0, nil
	}
	// A long answer may lack its middle, its last batches or its end marker, so the rest is asked for again.
	for range maxRequests {
		var n uint64
		n, err = s.requestReplay(ctx, until)
		replayed += n
		if err == nil && (n < routerQueue || s.next == until) {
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
	watchdog := time.AfterFunc(s.feed.replayPatience, func() { end(errReplayStalled) })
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
		if !s.placed { // The index is about to pass through the engine's past.
			s.report(false, "")
		}
		if until == endOfReplay {
			s.overlap.add(seq, batch)
		}
		s.decode(seq, batch)
		replayed++
		watchdog.Reset(s.feed.replayPatience)
	}
	return replayed, nil
}

// overlap remembers the replayed batches that may yet come live, to tell them from those of a restarted engine.
type overlap struct {
	first   uint64
	digests []uint64
}

func (o *overlap) add(seq uint64, batch []byte) {
	if seq != o.first+uint64(len(o.digests)) {
		*o = overlap{first: seq}
	}
	if o.digests = append(o.digests, xxhash.Sum64(batch)); len(o.digests) > maxOverlap {
		o.first, o.digests = o.first+1, o.digests[1:]
	}
}

// repeats reports whether a live batch was replayed. None up to it can come again.
func (o *overlap) repeats(seq uint64, batch []byte) bool {
	i := seq - o.first
	if i >= uint64(len(o.digests)) || o.digests[i] != xxhash.Sum64(batch) {
		return false
	}
	o.first, o.digests = seq+1, o.digests[i+1:]
	return true
}
