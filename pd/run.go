package pd

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"
)

// A Sender carries the legs of one attempt to its prefill and its decoder. Where the protocol
// is [Traits.Concurrent], ReadPrefill runs on a goroutine of its own, beside SendDecode.
type Sender interface {
	// SendPrefill connects to the prefill and writes its leg. It may leave the writing to ReadPrefill.
	SendPrefill(ctx context.Context, leg Leg) error
	// ReadPrefill reads the prefill's reply to its end, and returns the body of a good one. A 4xx is a [*RefusalError].
	// Concurrent protocols make no use of the body, so it may then be left out.
	ReadPrefill(ctx context.Context) (body []byte, err error)
	// SendDecode writes the decoder's leg and returns once a good answer has begun. Confirmed says
	// that this shows that the decoder has the prefill's blocks, which a stream does only by its first text.
	SendDecode(ctx context.Context, handoff Handoff) (confirmed bool, err error)
	// CancelPrefill and CancelDecode end a leg that is under way. They are called from either goroutine, and must not block.
	CancelPrefill()
	CancelDecode()
}

// Attempt is an attempt that has got as far as its answer.
type Attempt struct {
	// Answer is the whole answer if the prefill finished it, and otherwise nil: the answer is then the decoder's.
	Answer   []byte
	Streamed bool // Answer is server-sent events

	sender Sender
	// prefill carries the result of a concurrent prefill leg, and is nil once that has been received.
	prefill chan error
	// settledBy says which of two concurrent legs has settled the attempt. Only the first to do so counts.
	settledBy atomic.Int32
}

const (
	unsettled = iota
	byDecoder // it has confirmed the blocks, or has failed first
	byPrefill // it has failed first
)

// Run sends the legs of a request that has passed [Protocol.Check], in the protocol's order. When one leg fails,
// Run cancels the other and returns the sender's error for the first. After a success, call [Attempt.Wait].
//
// If the prefill [RefusesID], Run sets request.Anonymous and sends that leg once more.
func Run(ctx context.Context, protocol Protocol, request *Request, sender Sender) (*Attempt, error) {
	if protocol.Traits().Concurrent {
		return runAtOnce(ctx, protocol, request, sender)
	}
	return runInTurn(ctx, protocol, request, sender)
}

func runInTurn(ctx context.Context, protocol Protocol, request *Request, sender Sender) (*Attempt, error) {
	if err := sender.SendPrefill(ctx, protocol.Prefill(request)); err != nil {
		return nil, err
	}
	reply, err := sender.ReadPrefill(ctx)
	if protocol == (trtllm{}) && !request.Anonymous && refusedForID(err) {
		request.Anonymous = true
		return runInTurn(ctx, protocol, request, sender)
	}
	if err != nil {
		return nil, err
	}
	handoff, _ := protocol.Decode(request, reply) // Its only error is the one that handoff.Missing tells of.
	if handoff.Answer == nil {
		if _, err := sender.SendDecode(ctx, handoff); err != nil {
			return nil, err
		}
	}
	return &Attempt{Answer: handoff.Answer, Streamed: handoff.Streamed}, nil
}

func refusedForID(err error) bool {
	refusal, ok := errors.AsType[*RefusalError](err)
	return ok && refusal.Status == http.StatusBadRequest && RefusesID(refusal.Body)
}

// runAtOnce writes the prefill leg first, so that a prefill that is down leaves no decoder waiting.
func runAtOnce(ctx context.Context, protocol Protocol, request *Request, sender Sender) (_ *Attempt, err error) {
	if err := sender.SendPrefill(ctx, protocol.Prefill(request)); err != nil {
		return nil, err
	}
	prefill := make(chan error, 1)
	a := &Attempt{sender: sender, prefill: prefill}
	go func() {
		_, err := sender.ReadPrefill(ctx)
		if err != nil && a.settledBy.CompareAndSwap(unsettled, byPrefill) {
			sender.CancelDecode() // It would wait five minutes for blocks that will not come.
		}
		prefill <- err
	}()
	answering := false
	defer func() { // This also runs after a panic, so that the goroutine never outlives a failed attempt.
		if answering {
			return
		}
		prefillErr := a.Wait(0)
		if a.settledBy.Load() == byPrefill {
			err = prefillErr
		}
	}()

	handoff, _ := protocol.Decode(request, nil) // With no reply to read, it cannot fail.
	confirmed, err := sender.SendDecode(ctx, handoff)
	if confirmed {
		a.Confirm()
	}
	if err != nil || a.settledBy.Load() == byPrefill {
		return nil, err
	}
	answering = true
	return a, nil
}

// Confirm notes that the decoder has generated text, so that a failure of the prefill no longer cancels it.
func (a *Attempt) Confirm() { a.settledBy.CompareAndSwap(unsettled, byDecoder) }

// Wait returns once the prefill leg has ended, with that leg's error. A concurrent prefill's reply may trail the
// decoder's, and closing it early can abort the transfer, so the leg is cancelled only after the grace period.
func (a *Attempt) Wait(grace time.Duration) (err error) {
	if a.prefill == nil {
		return nil
	}
	a.Confirm()
	var giveUp <-chan time.Time
	// A prefill that has failed is about to end, and cancelling it would lose its reply.
	if len(a.prefill) == 0 && a.settledBy.Load() != byPrefill {
		giveUp = time.After(grace)
	}
	select {
	case err = <-a.prefill:
	case <-giveUp:
		a.sender.CancelPrefill()
		err = <-a.prefill
	}
	a.prefill = nil
	return err
}
