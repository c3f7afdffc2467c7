package cluster

import (
	"maps"
	"reflect"
	"time"
)

// tick reads the router's state and delta, and queues them on each link.
func (n *Node) tick() {
	n.ticking.Lock()
	defer n.ticking.Unlock()
	s := &state{Digest: n.parts.Fleet.EditsDigest()}
	s.Loads = convertAll(n.parts.Router.Loads(), loadToWire)
	s.Open = convertAll(n.parts.Router.OpenRequests(), openToWire)
	delta, dropped := n.parts.Router.TakeDelta()
	n.parts.Metrics.Dropped(droppedOverflow, dropped)

	n.mu.Lock()
	now := time.Now()
	// The engines and the polls are read under one lock, so that no report gives up an engine before its last poll.
	s.Following, s.Reading = n.engines(now)
	b := queued{batch{deltaToWire(delta), n.polls}, delta.Size() + n.pollBytes, now}
	n.polls, n.pollBytes = nil, 0
	s.Leaving = n.leaving
	if !reflect.DeepEqual(s, n.state) {
		n.state = s
	}
	var silent []*peer
	alive := 0
	for _, p := range n.peers {
		p.link.push(b)
		if p.alive(now) {
			alive++
		} else if p.loaded {
			silent = append(silent, p)
		}
	}
	maps.DeleteFunc(n.lost, func(_ string, l lostPeer) bool { return now.Sub(l.lost) > lostRetention })
	reach := n.reach(now)
	n.mu.Unlock()

	for _, p := range silent {
		n.expire(p)
	}
	n.parts.Router.SetPeers(alive)
	n.parts.Router.SetReach(reach)
}

// expire drops a silent peer's load, unless a report has just arrived from it.
func (n *Node) expire(p *peer) {
	p.receiving.Lock()
	defer p.receiving.Unlock()
	n.mu.Lock()
	silent := !p.alive(time.Now())
	p.loaded = p.loaded && !silent
	n.mu.Unlock()
	if silent {
		n.setLoad(p, state{})
	}
}
