package feed

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/engine"
)

// subscription follows one rank's ZeroMQ publisher for the life of one connection.
type subscription struct {
	*rankState
	source  engine.EventSource
	decoder *engine.BatchDecoder
	overlap overlap
}

// subscribe follows a rank until ctx ends.
func (f *Feed) subscribe(ctx context.Context, rank *rankState, source engine.EventSource) {
	retry := newBackoff()
	for ; ctx.Err() == nil; retry.Wait(ctx) {
		s := subscription{rankState: rank, source: source, decoder: engine.NewBatchDecoder(f.cfg.Kind)}
		start := time.Now()
		err := s.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		if rank.connected && time.Since(start) > retry.Max {
			retry.Reset()
		}
		rank.disconnect(fmt.Errorf("events from %s: %w", source.Events, err))
	}
}

// follow connects and applies events until the connection ends, and returns why it ended.
func (s *subscription) follow(ctx context.Context) error {
	var reader sync.WaitGroup
	defer reader.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	conn, err := s.feed.dialer.Subscribe(ctx, s.source.Events, s.source.Topic)
	if err != nil {
		return err
	}
	// During a replay, live batches wait in TCP's buffers and the publisher's queue, which are both bounded.
	// Batches that overflow them show up later as a gap.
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

	s.setState(false, "")
	s.catchUp(ctx)
	// A subscription takes effect a moment after it arrives. A batch published in that moment, and after the
	// replay, would stay unnoticed for as long as the engine is idle. So if nothing arrives, replay once more.
	settled := time.After(s.feed.settleDelay)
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

// catchUp replays all the batches that the engine has published and still keeps.
func (s *subscription) catchUp(ctx context.Context) {
	replayed, err := s.replay(ctx, endOfReplay)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		if replayed > 0 { // The replay stopped part way, so the index holds a past state.
			s.overlap = overlap{}
			s.resetSequence(ResetGap)
		}
		s.setState(true, err.Error())
	case !s.nextKnown && s.source.Replay != "": // The engine has never stored a block.
		s.index.Reset(true)
		s.nextKnown = true
		s.setState(true, "")
	default:
		s.setState(true, s.problem)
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
		s.resetSequence(resetRestart)
	}
	s.overlap = overlap{}
	if seq > s.next {
		s.fillGap(ctx, seq, batch)
	} else {
		s.decode(seq, batch)
	}
}

// fillGap replays the batches that are missing before seq, as far as the engine has them, and then applies batch.
func (s *subscription) fillGap(ctx context.Context, seq uint64, batch []byte) {
	gap := s.nextKnown
	_, err := s.replay(ctx, seq)
	if ctx.Err() != nil {
		return
	}
	s.decode(seq, batch)
	if gap {
		s.countGap()
	}
	if err != nil {
		s.setState(true, err.Error())
	} else {
		s.setState(true, s.problem)
	}
}

func (s *subscription) decode(seq uint64, batch []byte) {
	events, err := s.decoder.Decode(batch)
	s.apply(seq, events, err)
}

// splitMessage returns the sequence number and the batch, which are a message's last two frames. Before them come
// a topic and, in a replay, an empty frame. Older engines replay without the topic.
func splitMessage(frames [][]byte) (seq uint64, batch []byte, err error) {
	n := len(frames)
	if n < 3 || n > 4 || len(frames[n-2]) != 8 {
		return 0, nil, fmt.Errorf("%w: a message is not a topic, a sequence number and a batch", engine.ErrUndecodable)
	}
	return binary.BigEndian.Uint64(frames[n-2]), frames[n-1], nil
}
