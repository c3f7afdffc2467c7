package cluster

import (
	"errors"
	"time"
)

// Why something was dropped.
const (
	droppedVersion  = "version"
	droppedCorrupt  = "corrupt"
	droppedForeign  = "foreign"
	droppedOverflow = "overflow"
)

// complaintGap spaces out the log's lines about a peer that says the same wrong thing twenty times a second.
const complaintGap = time.Minute

func (n *Node) receive(message []byte) {
	n.parts.Metrics.Received(len(message))
	r := n.decode(message)
	if r == nil || r.To != n.name { // It may be for a router that had this address before.
		return
	}
	n.mu.Lock()
	p := n.peers[r.From]
	n.mu.Unlock()
	if p == nil {
		return // Once memberlist has told of it, its numbers will show what was missed.
	}
	p.receiving.Lock()
	defer p.receiving.Unlock()
	if !n.admit(p, r) {
		return
	}
	n.merge(r)
	for _, b := range r.Batches {
		n.parts.Router.Apply(b.News.delta())
	}
	// Before its digest is shown, for a drain that waits.
	n.parts.Router.SetPeerLoad(&p.load, convertAll(r.State.Loads, wireLoad.load))

	n.mu.Lock()
	for _, b := range r.Batches {
		n.deliver(b.Polls)
	}
	p.state, p.version, p.heard, p.loaded = r.State, r.Version, time.Now(), true
	p.hears, p.recalled = r.Hears, r.Recalled
	gone := p.gone
	if !gone {
		n.replaceAt(p)
	}
	n.mu.Unlock()
	if gone {
		n.parts.Router.SetPeerLoad(&p.load, nil)
	}
}

// admit refuses a report that was overtaken, and notes what either side has missed.
func (n *Node) admit(p *peer, r *report) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if r.Link > p.theirLink {
		p.theirLink, p.theirNumber = r.Link, 0
	}
	if r.Link < p.theirLink || r.Number <= p.theirNumber {
		return false
	}
	if r.Number > p.theirNumber+1 {
		p.missed = n.serial.Add(1)
	}
	if r.Missed > p.theyMissed {
		p.theyMissed, p.link.owed = r.Missed, true
	}
	p.theirNumber = r.Number
	return true
}

// decode returns nil for a message that it has counted as dropped.
func (n *Node) decode(message []byte) *report {
	r, err := decode(message)
	if errors.Is(err, errVersion) {
		n.drop(droppedVersion, err)
	} else if err != nil {
		n.drop(droppedCorrupt, err)
	}
	return r
}

func (n *Node) merge(r *report) {
	if !r.HasEdits {
		return
	}
	if err := n.parts.Fleet.Merge(convertAll(r.Edits, wireEdit.edit)); err != nil {
		n.drop(droppedCorrupt, err)
	}
}

func (n *Node) drop(reason string, cause error) {
	n.parts.Metrics.Dropped(reason, 1)
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.complained) > complaintGap {
		n.complained = time.Now()
		n.parts.Log.Warn("a router's message was dropped", "reason", reason, "error", cause)
	}
}
