package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"
)

// maxBacklog bounds the news that waits for one peer. With a page of the past, it fits memberlist's 20 MiB.
const maxBacklog = 12 << 20

// link sends one peer its reports, one at a time, so that a slow peer holds up no other.
type link struct {
	id   uint64
	wake chan struct{}
	stop context.CancelFunc
	done chan struct{}

	// Guarded by Node.mu.
	backlog []queued
	owed    bool // the peer lacks news that is no longer in the backlog

	// The rest is its goroutine's own.
	number       uint64
	past         *pager
	sentState    *state
	sentAt       time.Time
	sentRecalled bool
	editsAt      time.Time
}

type queued struct {
	batch
	size int
	at   time.Time
}

// push wakes the link, with news if b has some. What is too old or too much gives way to catching up.
func (l *link) push(b queued) {
	if b.size > 0 {
		l.backlog = append(l.backlog, b)
	}
	total := 0
	for i, q := range slices.Backward(l.backlog) {
		total += q.size
		if total > maxBacklog || b.at.Sub(q.at) > silence {
			l.backlog, l.owed = slices.Delete(l.backlog, 0, i+1), true
			break
		}
	}
	l.signal()
}

func (l *link) signal() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (n *Node) runLink(ctx context.Context, p *peer) {
	l := p.link
	defer func() {
		l.past.close()
		n.expire(p)
		close(l.done)
	}()
	to := &memberlist.Node{Name: p.name, Addr: p.address.Addr().AsSlice(), Port: p.address.Port()}
	for {
		select {
		case <-l.wake:
		case <-ctx.Done():
			return
		}
		r, s, taken := n.compose(p)
		if r == nil {
			continue
		}
		message := encode(r)
		if err := n.list.SendReliable(to, message); err != nil {
			n.mu.Lock()
			l.backlog = append(taken, l.backlog...)
			n.mu.Unlock()
		} else {
			n.parts.Metrics.Sent(len(message))
			l.number, l.sentState, l.sentRecalled, l.sentAt = r.Number, s, r.Recalled, time.Now()
			l.past.turn()
			if !l.past.ended() {
				l.signal() // The past goes as fast as the peer takes it.
			}
		}
		if s.Leaving {
			return
		}
	}
}

// compose returns nil if there is nothing to say yet. It takes the backlog.
func (n *Node) compose(p *peer) (r *report, s *state, taken []queued) {
	l, now := p.link, time.Now()
	n.mu.Lock()
	s, taken, l.backlog = n.state, l.backlog, nil
	r = &report{From: n.name, To: p.name, Version: n.options.Version, Link: l.id, Number: l.number + 1, Missed: p.missed, State: *s}
	// A peer that has spoken knows of this router, and so will not drop what it is sent.
	r.Hears = p.alive(now)
	changed := l.sentState != nil && l.sentState.Digest != s.Digest
	r.HasEdits = r.Hears && p.state.Digest != s.Digest && (changed || now.Sub(l.editsAt) > heartbeat)
	if r.Hears && l.owed && l.past.ended() {
		l.past, l.owed = newPager(n.parts.Router.Snapshot()), false
	}
	owed := l.owed
	n.mu.Unlock()

	for _, q := range taken {
		r.Batches = append(r.Batches, q.batch)
	}
	if page, some := l.past.page(); some {
		r.Batches = append(r.Batches, batch{News: deltaToWire(page)})
	}
	r.Recalled = !owed && l.past.ended()
	if r.HasEdits {
		r.Edits, l.editsAt = convertAll(n.parts.Fleet.Edits(), editToWire), now
	}
	if s == l.sentState && r.Batches == nil && !r.HasEdits && r.Recalled == l.sentRecalled && now.Sub(l.sentAt) < heartbeat {
		return nil, nil, nil
	}
	return r, s, taken
}
