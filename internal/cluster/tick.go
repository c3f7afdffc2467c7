package cluster

import (
	"reflect"
	"time"
)

// tick gathers what there is to say, and gives it to each link.
func (n *Node) tick() {
	n.ticking.Lock()
	defer n.ticking.Unlock()
	s := &state{Digest: n.parts.Fleet.EditsDigest()}
	s.Loads = convertAll(n.parts.Router.Loads(), loadToWire)
	delta, dropped := n.parts.Router.TakeDelta()
	n.parts.Metrics.Dropped(droppedOverflow, dropped)

	n.mu.Lock()
	now := time.Now()
	// Under one lock, so that an engine is let go of no earlier than its last poll is sent.
	s.Following, s.Reading = n.engines(now)
	b := queued{batch{deltaToWire(delta), n.polls}, delta.Size() + n.pollBytes, now}
	n.polls, n.pollBytes, s.Leaving = nil, 0, n.leaving
	if !reflect.DeepEqual(s, n.state) {
		n.state = s
	}
	var silent []*peer
	heard := 0
	for _, p := range n.peers {
		p.link.push(b)
		if p.alive(now) {
			heard++
		} else if p.loaded {
			silent = append(silent, p)
		}
	}
	n.forgetLost(now)
	n.mu.Unlock()

	for _, p := range silent {
		n.expire(p)
	}
	n.parts.Router.SetPeers(heard)
}

// expire drops a silent peer's load, unless it has just spoken.
func (n *Node) expire(p *peer) {
	p.receiving.Lock()
	defer p.receiving.Unlock()
	n.mu.Lock()
	silent := !p.alive(time.Now())
	p.loaded = p.loaded && !silent
	n.mu.Unlock()
	if silent {
		n.parts.Router.SetPeerLoad(&p.load, nil)
	}
}
