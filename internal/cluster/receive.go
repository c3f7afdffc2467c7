package cluster

import (
	"errors"
	"time"
)

// These are the reasons in warmgate_cluster_dropped_total.
const (
	droppedVersion  = "version"
	droppedCorrupt  = "corrupt"
	droppedForeign  = "foreign"
	droppedOverflow = "overflow"
)

// dropLogInterval limits the log lines about dropped messages, which a peer may send twenty times a second.
const dropLogInterval = time.Minute

func (n *Node) receive(message []byte) {
	n.parts.Metrics.Received(len(message))
	r := n.decode(message)
	if r == nil || r.To != n.name { // The report may be for a router that had this address before.
		return
	}
	n.mu.Lock()
	p := n.peers[r.From]
	n.mu.Unlock()
	if p == nil {
		return // Once memberlist announces the peer, its report numbers will show the gap.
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
	// The load is set before the digest, so that `drain --wait` never sees a new digest with an old load.
	n.setLoad(p, r.State)

	n.mu.Lock()
	for _, b := range r.Batches {
		n.deliver(b.Polls)
	}
	p.state, p.version = r.State, r.Version
	p.lastReport, p.loaded = time.Now(), true
	p.hears, p.snapshotDone = r.Hears, r.Recalled
	gone := p.gone
	if !gone {
		n.removeReplaced(p)
	}
	n.mu.Unlock()
	if gone {
		n.setLoad(p, state{})
	}
}

// setLoad replaces what a peer adds to the replicas' load and to the tenants' open requests.
func (n *Node) setLoad(p *peer, s state) {
	n.parts.Router.SetPeerLoad(&p.load, convertAll(s.Loads, wireLoad.load))
	n.parts.Router.SetPeerRequests(&p.load, convertAll(s.Open, wireOpen.open))
}

// admit refuses a report that is older than the last one. It also notes when either side needs a snapshot.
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
		p.theyMissed, p.link.needsSnapshot = r.Missed, true
	}
	p.theirNumber = r.Number
	return true
}

// decode returns nil if a message cannot be read, and counts it as dropped.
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
	if time.Since(n.lastDropLog) > dropLogInterval {
		n.lastDropLog = time.Now()
		n.parts.Log.Warn("a router's message was dropped", "reason", reason, "error", cause)
	}
}
