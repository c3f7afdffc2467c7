package feed

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/engine"
)

// subscription follows one rank of vLLM or SGLang for the life of one connection.
type subscription struct {
	*feedRank
	source  engine.EventSource
	decoder *engine.BatchDecoder
	overlap overlap
}

// subscribe follows a rank until ctx ends.
func (f *Feed) subscribe(ctx context.Context, rank *feedRank, source engine.EventSource) {
	for retry := new(backoff); ctx.Err() == nil; retry.wait(ctx) {
		s := subscription{feedRank: rank, source: source, decoder: engine.NewBatchDecoder(f.cfg.Kind)}
		start := time.Now()
		err := s.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		if rank.connected && time.Since(start) > maxBackoff {
			*retry = backoff{}
		}
		rank.disconnect(fmt.Errorf("events from %s: %w", source.Events, err))
	}
}

// follow returns what ended the connection.
func (s *subscription) follow(ctx context.Context) error {
	var reader sync.WaitGroup
	defer reader.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	conn, err := s.feed.dialer.Subscribe(ctx, s.source.Events, s.source.Topic)
	if err != nil {
		return err
	}
	// During a replay, live batches wait in TCP's buffers and the publisher's queue, both bounded.
	// What overflows them shows as a gap.
	live := make(chan [][]byte)
	reader.Go(func() {
		defer conn.Close()
		for ctx.Err() == nil {
			message, err := conn.Receive()
			if err != nil {
				end(err)
				return
			}
			select {
			case live <- message:
			case <-ctx.Done():
			}
		}
	})

	s.report(false, "")
	s.catchUp(ctx)
	// A subscription takes effect a moment after it arrives. A batch from that moment
	// that the replay missed too would not show as a gap for as long as the engine is idle.
	settled := time.After(s.feed.settle)
	for {
		select {
		case message := <-live:
			settled = nil
			s.receive(ctx, message)
		case <-settled:
			s.catchUp(ctx)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// catchUp applies all that the engine has published and still remembers.
func (s *subscription) catchUp(ctx context.Context) {
	replayed, err := s.replay(ctx, endOfReplay)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		if replayed > 0 { // The index stands at some moment of the past.
			s.overlap = overlap{}
			s.restart(BrokeGap)
		}
		s.report(true, err.Error())
	case !s.placed && s.source.Replay != "": // The engine has never stored a block.
		s.index.Reset(true)
		s.placed = true
		s.report(true, "")
	default:
		s.report(true, s.problem)
	}
}

func (s *subscription) receive(ctx context.Context, message [][]byte) {
	seq, batch, err := splitMessage(message)
	if err != nil {
		s.reject(err)
		return
	}
	if seq < s.next {
		if s.overlap.repeats(seq, batch) {
			return
		}
		s.decoder = engine.NewBatchDecoder(s.feed.cfg.Kind)
		s.restart(brokeRestart)
	}
	s.overlap = overlap{}
	if seq > s.next {
		s.fill(ctx, seq, batch)
	} else {
		s.decode(seq, batch)
	}
}

// fill applies a batch that came too early, after all that a replay has of those before it.
func (s *subscription) fill(ctx context.Context, seq uint64, batch []byte) {
	gap, missing := s.placed, seq-s.next
	replayed, err := s.replay(ctx, seq)
	if ctx.Err() != nil {
		return
	}
	s.decode(seq, batch)
	if gap {
		s.countGap(replayed == missing)
	}
	if err != nil {
		s.report(true, err.Error())
	} else {
		s.report(true, s.problem)
	}
}

func (s *subscription) decode(seq uint64, batch []byte) {
	events, err := s.decoder.Decode(batch)
	s.apply(seq, events, err)
}

// splitMessage takes the last two frames. Before them come a topic and, in a replay, an empty
// frame; older engines replay without the topic.
func splitMessage(frames [][]byte) (seq uint64, batch []byte, err error) {
	n := len(frames)
	if n < 3 || n > 4 || len(frames[n-2]) != 8 {
		return 0, nil, fmt.Errorf("%w: a message is not a topic, a sequence number and a batch", engine.ErrUndecodable)
	}
	return binary.BigEndian.Uint64(frames[n-2]), frames[n-1], nil
}
