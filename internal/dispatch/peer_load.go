package dispatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/warmgate/warmgate/internal/fleet"
)

// Load is one router's work on one replica. Routers send these to one another.
type Load struct {
	URL                string
	InFlight, Handoffs int
	Ranks              []RankLoad // empty unless caches count
}

// RankLoad is the part of a Load that is on one rank.
type RankLoad struct {
	Requests       int
	Active, Queued int // tokens
}

func (l *RankLoad) add(other RankLoad, sign int) {
	l.Requests += sign * other.Requests
	l.Active += sign * other.Active
	l.Queued += sign * other.Queued
}

// Equal reports whether the two say the same.
func (l Load) Equal(other Load) bool {
	return l.URL == other.URL && l.InFlight == other.InFlight && l.Handoffs == other.Handoffs && slices.Equal(l.Ranks, other.Ranks)
}

// Loads returns this router's work on each replica that has some.
// It covers every request that was placed by a view older than the call.
func (d *Dispatcher) Loads() (loads []Load) {
	replicas, now := d.fleet.Replicas(), time.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range replicas {
		load := Load{URL: r.Root, InFlight: r.InFlight(), Handoffs: r.Lent()}
		if load.InFlight+load.Handoffs == 0 {
			continue
		}
		for _, t := range d.knownTargets(r) {
			load.Ranks = append(load.Ranks, RankLoad{t.load, t.active, t.backlog.Queued(now)})
		}
		loads = append(loads, load)
	}
	return loads
}

// PeerLoad is what one other router adds to the replicas' load. The zero value adds nothing.
type PeerLoad struct {
	parts []peerPart // guarded by Dispatcher.mu
}

// peerPart names what a load was added to, since a URL may pass to another replica or site.
type peerPart struct {
	Load
	replica *fleet.Replica
	targets []*target
}

func (p *peerPart) apply(sign int) {
	p.replica.AddPeerLoad(sign*p.InFlight, sign*p.Handoffs)
	for rank := range min(len(p.Ranks), len(p.targets)) {
		p.targets[rank].peers.add(p.Ranks[rank], sign)
	}
}

// SetPeerLoad replaces a router's load.
func (d *Dispatcher) SetPeerLoad(peer *PeerLoad, loads []Load) {
	var parts []peerPart
	view := d.fleet.View()
	for _, load := range loads {
		if r := cmp.Or(view.At(load.URL), view.LeavingAt(load.URL)); r != nil {
			parts = append(parts, peerPart{load, r, d.knownTargets(r)})
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	// The new is added first, so that a drain that waits never sees none between the two.
	old := peer.parts
	peer.parts = parts
	for i := range parts {
		parts[i].apply(+1)
	}
	for i := range old {
		old[i].apply(-1)
	}
	now := time.Now()
	for i := range old {
		for room := true; room; {
			room = d.handOn(old[i].replica, now)
		}
	}
}
