package routing

import (
	"cmp"

	"github.com/warmgate/warmgate/routing/tenant"
)

// Load is one router's work on one replica, as it tells the other routers of its cluster.
type Load struct {
	URL                string
	InFlight, Handoffs int
	ExtraSequences     int // choices and prompts beyond one for each request
	// While the replica is silent, these are the streams that wait on it, and the tokens of the longest prompt that does.
	SilentStreams, SilentPrompt int
	// While the replica is being emptied, these count the requests that have moved off it, and those that have ended there.
	Moved, Finished int
	Ranks           []RankLoad // empty unless the replica is routed to by cache
}

// RankLoad is the part of a Load that is on one rank.
type RankLoad struct {
	Requests       int
	Active, Queued int // tokens
}

// Loads returns this router's work on each replica that has some.
// It covers every request that was placed before the last [Router.SetEndpoints] returned.
func (r *Router) Loads() (loads []Load) {
	r.withLock(func() {
		now := r.now()
		for _, e := range r.view.Load().endpoints {
			work := e.Replica.Work()
			moved, finished := int(e.Replica.emptying.moved.Load()), int(e.Replica.emptying.finished.Load())
			if work.InFlight+work.Handoffs+moved+finished == 0 {
				continue
			}
			load := Load{URL: e.Replica.URL, InFlight: work.InFlight, Handoffs: work.Handoffs, ExtraSequences: int(e.Replica.extraSequences.Load())}
			load.SilentStreams, load.SilentPrompt = e.Replica.silentStreams, e.Replica.silentPrompt
			load.Moved, load.Finished = moved, finished
			for _, rank := range e.Replica.ranks() {
				load.Ranks = append(load.Ranks, RankLoad{rank.requests, rank.active, rank.backlog.Queued(now)})
			}
			loads = append(loads, load)
		}
	})
	return loads
}

// SetPeers sets the number of other routers that share the replicas.
func (r *Router) SetPeers(n int) {
	if r.peers.Swap(int64(n)) != int64(n) {
		r.withLock(r.placeAllWaiting) // This router's share of each replica has changed.
	}
}

// PeerLoad is what one other router adds to the replicas' load. The zero value adds nothing.
type PeerLoad struct {
	applied []appliedLoad // guarded by the router's lock
	open    tenant.PeerOpen
}

// appliedLoad remembers what a load was added to, since its URL may pass to another replica or cache.
type appliedLoad struct {
	Load
	replica *Replica
	ranks   []*rankCache
}

// add adds the load if sign is +1, and takes it away if sign is -1.
func (a *appliedLoad) add(sign int) {
	a.replica.emptying.peerMoved.Add(int64(sign * a.Moved))
	a.replica.emptying.peerFinished.Add(int64(sign * a.Finished))
	a.replica.peerInFlight.Add(int64(sign * a.InFlight))
	a.replica.peerExtraSequences.Add(int64(sign * a.ExtraSequences))
	a.replica.peerSilentStreams += sign * a.SilentStreams
	a.replica.peerSilentPrompt += sign * a.SilentPrompt
	a.replica.peerHandoffs.Add(int64(sign * a.Handoffs))
	for i, load := range a.Ranks[:min(len(a.Ranks), len(a.ranks))] {
		total := &a.ranks[i].peers
		total.Requests += sign * load.Requests
		total.Active += sign * load.Active
		total.Queued += sign * load.Queued
	}
}

// SetPeerLoad replaces another router's load.
func (r *Router) SetPeerLoad(peer *PeerLoad, loads []Load) {
	var applied []appliedLoad
	v := r.view.Load()
	for _, load := range loads {
		if replica := cmp.Or(v.byURL[load.URL], v.removed[load.URL]); replica != nil {
			applied = append(applied, appliedLoad{load, replica, replica.ranks()})
		}
	}
	r.withLock(func() {
		old := peer.applied
		peer.applied = applied
		// The new load is added first, so that a drain that waits never sees an idle replica in between.
		for i := range applied {
			applied[i].add(+1)
		}
		for i := range old {
			old[i].add(-1)
		}
		now := r.now()
		for i := range old {
			r.fillSlots(old[i].replica, now)
		}
	})
}

// OpenRequests returns this router's open requests, for each tenant that has a limit on them.
func (r *Router) OpenRequests() []tenant.Open { return r.ledger.Open(r.Tenants()) }

// SetPeerRequests replaces another router's [Router.OpenRequests].
func (r *Router) SetPeerRequests(peer *PeerLoad, open []tenant.Open) {
	r.ledger.SetPeerOpen(r.Tenants(), &peer.open, open, r.uptime())
}

// SetReach says which other routers share the tenants' limits.
func (r *Router) SetReach(reach tenant.Reach) { r.ledger.SetReach(reach, r.uptime()) }
