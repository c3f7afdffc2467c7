package sim

import (
	"context"
	"sync"
)

// handoffTable pairs each prefill leg with the decode leg that pulls its blocks.
type handoffTable struct {
	mu    sync.Mutex
	byKey map[string]*handoff
}

// handoff is the state that one prefill leg and one decode leg share. Either leg may arrive first.
type handoff struct {
	key            string
	decoderArrived signal               // raised when a decoder arrives
	requests       chan pendingTransfer // the prefill receives from it once the blocks are computed
	closed         chan struct{}        // closed when the prefill leaves

	opened, joined bool // whether the prefill and a decoder have arrived; guarded by the table's lock
}

// pendingTransfer is a decoder's request, with the channel for its result.
type pendingTransfer struct {
	transferRequest
	answer chan<- transferResult
}

// open registers a prefill leg. It reports false if another prefill leg has this key.
func (t *handoffTable) open(key string) (h *handoff, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h = t.at(key); h.opened {
		return nil, false
	}
	h.opened = true
	return h, true
}

// close removes the prefill leg. Closing twice is harmless.
func (t *handoffTable) close(h *handoff) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byKey[h.key] == h {
		delete(t.byKey, h.key)
		close(h.closed)
	}
}

// transfer passes a decoder's request to the prefill leg that has its key, and returns the result.
func (t *handoffTable) transfer(ctx context.Context, request transferRequest) transferResult {
	h, ok := t.join(request.Key)
	if !ok {
		return transferResult{Failure: "another decoder has claimed this handoff"}
	}
	defer t.leave(h)
	closed := h.closed
	if request.Waits {
		closed = nil // As in SGLang, such a decoder is not told that its prefill has left.
	} else if !t.isOpen(h) {
		return noSuchHandoff
	}
	h.decoderArrived.raise()
	answer := make(chan transferResult, 1)
	select {
	case h.requests <- pendingTransfer{request, answer}:
		return <-answer
	case <-closed:
	case <-ctx.Done():
	}
	return noSuchHandoff
}

var noSuchHandoff = transferResult{Failure: "the handoff is unknown, expired or already pulled"}

func (t *handoffTable) join(key string) (h *handoff, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h = t.at(key); h.joined {
		return nil, false
	}
	h.joined = true
	return h, true
}

func (t *handoffTable) leave(h *handoff) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h.joined = false
	if !h.opened {
		delete(t.byKey, h.key)
	}
}

func (t *handoffTable) isOpen(h *handoff) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return h.opened
}

func (t *handoffTable) at(key string) *handoff {
	if t.byKey[key] == nil {
		t.byKey[key] = &handoff{key: key, decoderArrived: newSignal(), requests: make(chan pendingTransfer), closed: make(chan struct{})}
	}
	return t.byKey[key]
}
