package cluster

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/warmgate/warmgate/internal/engine/feed"
)

const (
	// maxPollBytes bounds the events passed on in one tick: over a million tokens.
	maxPollBytes = 8 << 20
	maxUnread    = 256 // polls that wait for one feed
	// settle lets routers that find a new engine at the same moment hear of one another.
	settle = 5 * pace
	// After contested gaps in its own polls, each within gapLife of the last, a router on the smaller
	// side of a partition leaves the events to the larger, until it heals or for yieldFor.
	contested = 3
	gapLife   = 10 * time.Second
	yieldFor  = 10 * time.Minute
)

// turns decides which router reads each engine that deletes its events on read. It is guarded by Node.mu.
type turns struct {
	byEngine   map[uint64]*turn
	polls      []enginePoll // for the next tick
	pollBytes  int
	yieldUntil time.Time
}

type turn struct {
	node    *Node
	engine  uint64
	passed  chan feed.Poll
	entered time.Time
	reading bool
	gaps    int
	lastGap time.Time
}

// Turn enters this router for reading the engine at url, until the turn is closed.
func (n *Node) Turn(url string) feed.Turn {
	t := &turn{node: n, engine: xxhash.Sum64String(url), passed: make(chan feed.Poll, maxUnread), entered: time.Now()}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.byEngine[t.engine] = t
	return t
}

func (t *turn) Close() {
	t.node.mu.Lock()
	defer t.node.mu.Unlock()
	if t.node.byEngine[t.engine] == t {
		delete(t.node.byEngine, t.engine)
	}
}

func (t *turn) Mine() bool {
	n, now := t.node, time.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.yielding(now) {
		if t.reading {
			t.reading = false
			cutOff := []enginePoll{{t.engine, wirePoll{Broke: feed.CutOff, Unanswered: true}}}
			n.deliver(cutOff)
			n.pass(t.engine, cutOff[0].Poll.poll())
		}
		return false
	}
	t.reading = n.sought && n.byEngine[t.engine] == t && t.leads(now)
	return t.reading
}

// leads picks the reader by rendezvous hashing, which spreads engines evenly and moves few when members change.
// The router that is picked starts only once the last has let go.
func (t *turn) leads(now time.Time) bool {
	n := t.node
	for _, p := range n.peers {
		if !t.reading && (p.expected(now) || now.Sub(t.entered) < settle) {
			return false
		}
		if !p.alive(now) {
			continue
		}
		_, follows := slices.BinarySearch(p.state.Following, t.engine)
		_, reads := slices.BinarySearch(p.state.Reading, t.engine)
		if follows && (n.stopping || t.score(p.name) > t.score(n.name)) || reads && !t.reading {
			return false
		}
	}
	return true
}

func (t *turn) score(router string) uint64 {
	var buffer [96]byte
	return xxhash.Sum64(append(binary.BigEndian.AppendUint64(buffer[:0], t.engine), router...))
}

func (t *turn) Missed() {
	n, now := t.node, time.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	if now.Sub(t.lastGap) > gapLife {
		t.gaps = 0
	}
	t.gaps, t.lastGap = t.gaps+1, now
	if t.gaps >= contested && n.outnumbered(now) {
		t.gaps, n.yieldUntil = 0, now.Add(yieldFor)
		n.parts.Log.Warn("leaving TensorRT-LLM's events to the routers that this one is cut off from")
	}
}

func (n *Node) yielding(now time.Time) bool { return now.Before(n.yieldUntil) && n.outnumbered(now) }

// outnumbered reports whether this router is on the smaller side, if the missing ones are still running.
// Of equal sides, the one with the first name is the larger.
func (n *Node) outnumbered(now time.Time) bool {
	here, missing := []string{n.name}, []string(nil)
	for _, p := range n.peers {
		if p.alive(now) {
			here = append(here, p.name)
		} else if !p.state.Leaving {
			missing = append(missing, p.name)
		}
	}
	for _, l := range n.lost {
		if !l.dead {
			missing = append(missing, l.name)
		}
	}
	if len(missing) == 0 {
		return len(here) == 1 && len(n.lost) == 0 && n.joinError != "" // It has never found the others.
	}
	return len(here) < len(missing) || len(here) == len(missing) && slices.Min(missing) < slices.Min(here)
}

func (t *turn) Passed() <-chan feed.Poll { return t.passed }

func (t *turn) Pass(p feed.Poll) {
	t.node.mu.Lock()
	defer t.node.mu.Unlock()
	t.node.pass(t.engine, p)
}

// pass and deliver drop what finds no room. The events' own numbers then show the gap.
func (n *Node) pass(engine uint64, p feed.Poll) {
	if size := p.Size(); n.pollBytes+size <= maxPollBytes {
		n.polls = append(n.polls, enginePoll{engine, pollToWire(p)})
		n.pollBytes += size
	} else {
		n.parts.Metrics.Dropped(droppedOverflow, 1)
	}
}

func (n *Node) deliver(polls []enginePoll) {
	for _, p := range polls {
		if t := n.byEngine[p.Engine]; t != nil && !t.reading {
			select {
			case t.passed <- p.Poll.poll():
			default:
				n.parts.Metrics.Dropped(droppedOverflow, 1)
			}
		}
	}
}

func (n *Node) engines(now time.Time) (following, reading []uint64) {
	willing := !n.stopping && !n.yielding(now)
	for engine, t := range n.byEngine {
		if willing {
			following = append(following, engine)
		}
		if t.reading {
			reading = append(reading, engine)
		}
	}
	slices.Sort(following)
	slices.Sort(reading)
	return following, reading
}
