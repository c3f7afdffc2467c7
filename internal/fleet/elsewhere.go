package fleet

import (
	"slices"
	"sync/atomic"
)

// How a router of the cluster stands, as another sees it.
const (
	PeerAlive  = "alive"
	PeerSilent = "silent" // it sends no reports, but has not been given up
	PeerLost   = "lost"   // it went with no farewell: it has died, or is cut off
)

// elsewhere is the other routers' part of a replica's work.
type elsewhere struct {
	peerInFlight, peerHandoffs atomic.Int64
}

// PeerInFlight is the number of requests that r is serving for other routers.
func (r *Replica) PeerInFlight() int { return int(r.peerInFlight.Load()) }

// AddPeerLoad changes the other routers' part of r's work.
func (r *Replica) AddPeerLoad(inFlight, handoffs int) {
	r.peerInFlight.Add(int64(inFlight))
	r.peerHandoffs.Add(int64(handoffs))
	if r.leaving.Load() {
		signal(r.idle)
	}
}

// Peers is the number of other routers that are heard from.
func (f *Fleet) Peers() int { return int(f.peers.Load()) }

// SetPeers sets that number.
func (f *Fleet) SetPeers(n int) {
	if f.peers.Swap(int64(n)) != int64(n) {
		f.onChange() // It bears on which replicas are full.
	}
}

// Replicas returns them all, those that are leaving included.
func (f *Fleet) Replicas() []*Replica {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.replicas)
}
