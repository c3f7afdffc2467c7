package sim

import (
	"context"
	"sync"
)

// depot is where a prefill's handoffs and the decoders that come for them find each other.
type depot struct {
	mu       sync.Mutex
	handoffs map[string]*handoff
}

// handoff is the meeting of one prefill leg and one decode leg. Either may come first.
type handoff struct {
	key    string
	wanted signal        // raised when a decoder comes
	claims chan visit    // received from once the blocks are there
	closed chan struct{} // closed when the prefill leaves

	opened, joined bool // by the prefill, by a decoder; the depot's lock guards these
}

// visit is a decoder's claim, and the way to answer it.
type visit struct {
	claim
	answer chan<- receipt
}

// open enters the prefill leg, unless another has this key.
func (d *depot) open(key string) (h *handoff, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if h = d.at(key); h.opened {
		return nil, false
	}
	h.opened = true
	return h, true
}

// close withdraws the prefill leg. Closing twice is harmless.
func (d *depot) close(h *handoff) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.handoffs[h.key] == h {
		delete(d.handoffs, h.key)
		close(h.closed)
	}
}

// redeem presents a decoder's claim to the prefill leg, and returns its answer.
func (d *depot) redeem(ctx context.Context, key string, c claim) receipt {
	h, ok := d.join(key)
	if !ok {
		return receipt{Failure: "another decoder has claimed this handoff"}
	}
	defer d.leave(h)
	closed := h.closed
	if c.Waits {
		closed = nil // nobody tells such a decoder that its prefill left
	} else if !d.isOpen(h) {
		return noSuchHandoff
	}
	h.wanted.raise()
	answer := make(chan receipt, 1)
	select {
	case h.claims <- visit{c, answer}:
		return <-answer
	case <-closed:
	case <-ctx.Done():
	}
	return noSuchHandoff
}

var noSuchHandoff = receipt{Failure: "the handoff is unknown, expired or already pulled"}

func (d *depot) join(key string) (h *handoff, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if h = d.at(key); h.joined {
		return nil, false
	}
	h.joined = true
	return h, true
}

func (d *depot) leave(h *handoff) {
	d.mu.Lock()
	defer d.mu.Unlock()
	h.joined = false
	if !h.opened {
		delete(d.handoffs, h.key)
	}
}

func (d *depot) isOpen(h *handoff) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return h.opened
}

func (d *depot) at(key string) *handoff {
	if d.handoffs[key] == nil {
		d.handoffs[key] = &handoff{key: key, wanted: newSignal(), claims: make(chan visit), closed: make(chan struct{})}
	}
	return d.handoffs[key]
}
