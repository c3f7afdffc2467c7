package cluster

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/warmgate/warmgate/routing"
)

// maxBacklog bounds the deltas that wait for one peer. With a page of a snapshot, they fit memberlist's 20 MiB.
const maxBacklog = 12 << 20

// link sends one peer its reports, one at a time, so that a slow peer holds up no other.
type link struct {
	id   uint64
	wake chan struct{}
	stop context.CancelFunc
	done chan struct{}

	// These fields are guarded by Node.mu.
	backlog       []queued
	needsSnapshot bool // the peer lacks deltas that are no longer in the backlog

	// Only the link's goroutine uses the rest.
	number           uint64
	sentState        *state
	sentAt           time.Time
	sentSnapshotDone bool
	editsAt          time.Time
	nextPage         func() (routing.Delta, bool) // nil unless a snapshot is being sent
	stopSnapshot     func()
	page             *batch // of the snapshot; kept until it has been sent
}

// queued is a batch in a link's backlog.
type queued struct {
	batch
	size int
	at   time.Time
}

// push queues b, unless it is empty, and wakes the link. Batches that are too old or too many are dropped, and the
// peer is sent a snapshot instead.
func (l *link) push(b queued) {
	if b.size > 0 {
		l.backlog = append(l.backlog, b)
	}
	total := 0
	for i, q := range slices.Backward(l.backlog) {
		total += q.size
		if total > maxBacklog || b.at.Sub(q.at) > peerTimeout {
			l.backlog = slices.Delete(l.backlog, 0, i+1)
			l.needsSnapshot = true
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
		if l.nextPage != nil {
			l.stopSnapshot()
		}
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
		r, s, taken := n.nextReport(p)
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
			l.number, l.sentAt = r.Number, time.Now()
			l.sentState, l.sentSnapshotDone = s, r.Recalled
			l.page = nil
			if l.nextPage != nil {
				l.signal() // A snapshot is sent as fast as the peer accepts it.
			}
		}
		if s.Leaving {
			return
		}
	}
}

// nextReport builds p's next report, or returns nil if none is due. It empties the backlog, and returns what it took
// so that the caller can put that back if the send fails.
func (n *Node) nextReport(p *peer) (r *report, s *state, taken []queued) {
	l, now := p.link, time.Now()
	n.mu.Lock()
	s = n.state
	taken, l.backlog = l.backlog, nil
	r = &report{From: n.name, To: p.name, Version: n.options.Version, Link: l.id, Number: l.number + 1, Missed: p.missed, State: *s}
	// Edits and snapshots wait for a report from the peer, because it drops reports until it knows of this router.
	r.Hears = p.alive(now)
	edited := l.sentState != nil && l.sentState.Digest != s.Digest
	r.HasEdits = r.Hears && p.state.Digest != s.Digest && (edited || now.Sub(l.editsAt) > heartbeatInterval)
	if r.Hears && l.needsSnapshot && l.nextPage == nil {
		l.nextPage, l.stopSnapshot = iter.Pull(n.parts.Router.Snapshot())
		l.needsSnapshot = false
	}
	needsSnapshot := l.needsSnapshot
	n.mu.Unlock()

	for _, q := range taken {
		r.Batches = append(r.Batches, q.batch)
	}
	if l.nextPage != nil && l.page == nil {
		if delta, more := l.nextPage(); more {
			l.page = &batch{News: deltaToWire(delta)}
		} else {
			l.nextPage = nil
		}
	}
	if l.page != nil {
		r.Batches = append(r.Batches, *l.page)
	}
	r.Recalled = !needsSnapshot && l.nextPage == nil
	if r.HasEdits {
		r.Edits, l.editsAt = convertAll(n.parts.Fleet.Edits(), editToWire), now
	}
	unchanged := s == l.sentState && r.Batches == nil && !r.HasEdits && r.Recalled == l.sentSnapshotDone
	if unchanged && now.Sub(l.sentAt) < heartbeatInterval {
		return nil, nil, nil
	}
	return r, s, taken
}
