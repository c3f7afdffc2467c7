package cluster

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/warmgate/warmgate/internal/engine/feed"
)

const (
	// maxPollBytes bounds the events shared in one tick: over a million tokens.
	maxPollBytes = 8 << 20
	maxUnread    = 256 // polls that wait for one feed
	// settleDelay lets routers that find a new engine at the same moment exchange reports before any of them reads it.
	settleDelay = 5 * reportInterval
	// Gaps in a router's own polls suggest a second reader. After maxGaps of them, each within gapWindow of the last,
	// a router on the smaller side of a partition stops reading, until the partition heals or yieldFor has passed.
	maxGaps   = 3
	gapWindow = 10 * time.Second
	yieldFor  = 10 * time.Minute
)

// elections decides which router reads each engine that deletes its events on read. It is guarded by Node.mu.
type elections struct {
	byEngine   map[uint64]*election
	polls      []enginePoll // for the next tick
	pollBytes  int
	yieldUntil time.Time
}

// election implements feed.Election for one engine. It is guarded by Node.mu.
type election struct {
	node    *Node
	engine  uint64
	shared  chan feed.Poll
	started time.Time
	reading bool
	gaps    int
	lastGap time.Time
}

// Elect makes this router a candidate to read the engine at url, until the election is closed.
func (n *Node) Elect(url string) feed.Election {
	e := &election{node: n, engine: xxhash.Sum64String(url), shared: make(chan feed.Poll, maxUnread), started: time.Now()}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.byEngine[e.engine] = e
	return e
}

func (e *election) Close() {
	e.node.mu.Lock()
	defer e.node.mu.Unlock()
	if e.node.byEngine[e.engine] == e {
		delete(e.node.byEngine, e.engine)
	}
}

func (e *election) Elected() bool {
	n, now := e.node, time.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.yielding(now) {
		if e.reading {
			e.reading = false
			cutOff := feed.Poll{Interruption: feed.CutOff, Unanswered: true}
			n.deliver([]enginePoll{{e.engine, pollToWire(cutOff)}})
			n.share(e.engine, cutOff)
		}
		return false
	}
	e.reading = n.joinTried && n.byEngine[e.engine] == e && e.wins(now)
	return e.reading
}

// wins reports whether this router should be the reader. It picks by rendezvous hashing, which spreads engines
// evenly and moves few when members change. A new reader starts only once the previous one has stopped.
func (e *election) wins(now time.Time) bool {
	n := e.node
	for _, p := range n.peers {
		if !e.reading && (p.justJoined(now) || now.Sub(e.started) < settleDelay) {
			return false
		}
		if !p.alive(now) {
			continue
		}
		_, follows := slices.BinarySearch(p.state.Following, e.engine)
		_, reads := slices.BinarySearch(p.state.Reading, e.engine)
		if follows && (n.stopping || e.score(p.name) > e.score(n.name)) || reads && !e.reading {
			return false
		}
	}
	return true
}

func (e *election) score(router string) uint64 {
	var buffer [96]byte
	return xxhash.Sum64(append(binary.BigEndian.AppendUint64(buffer[:0], e.engine), router...))
}

func (e *election) RecordGap() {
	n, now := e.node, time.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	if now.Sub(e.lastGap) > gapWindow {
		e.gaps = 0
	}
	e.gaps, e.lastGap = e.gaps+1, now
	if e.gaps >= maxGaps && n.inMinority(now) {
		e.gaps = 0
		n.yieldUntil = now.Add(yieldFor)
		n.parts.Log.Warn("leaving TensorRT-LLM's events to the routers that this one is cut off from")
	}
}

func (n *Node) yielding(now time.Time) bool { return now.Before(n.yieldUntil) && n.inMinority(now) }

// inMinority reports whether this router is on the smaller side, if the missing ones are still running.
// A tie goes to the side that has the name that sorts first.
func (n *Node) inMinority(now time.Time) bool {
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

func (e *election) Shared() <-chan feed.Poll { return e.shared }

func (e *election) Share(p feed.Poll) {
	e.node.mu.Lock()
	defer e.node.mu.Unlock()
	e.node.share(e.engine, p)
}

// share queues a poll for the next report. It drops one that does not fit, and the event numbers then show the gap.
func (n *Node) share(engine uint64, p feed.Poll) {
	if size := p.Size(); n.pollBytes+size <= maxPollBytes {
		n.polls = append(n.polls, enginePoll{engine, pollToWire(p)})
		n.pollBytes += size
	} else {
		n.parts.Metrics.Dropped(droppedOverflow, 1)
	}
}

// deliver gives polls to this router's feeds. It drops those that a feed has no room for.
func (n *Node) deliver(polls []enginePoll) {
	for _, p := range polls {
		if e := n.byEngine[p.Engine]; e != nil && !e.reading {
			select {
			case e.shared <- p.Poll.poll():
			default:
				n.parts.Metrics.Dropped(droppedOverflow, 1)
			}
		}
	}
}

// engines returns the engines whose events this router offers to read, and those that it does read.
func (n *Node) engines(now time.Time) (following, reading []uint64) {
	willing := !n.stopping && !n.yielding(now)
	for engine, e := range n.byEngine {
		if willing {
			following = append(following, engine)
		}
		if e.reading {
			reading = append(reading, engine)
		}
	}
	slices.Sort(following)
	slices.Sort(reading)
	return following, reading
}
