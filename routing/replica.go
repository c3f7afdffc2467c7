package routing

import "sync/atomic"

// Role is a replica's part in disaggregated serving.
type Role string

// The roles.
const (
	Converged Role = "" // it does both prefill and decode
	Prefill   Role = "prefill"
	Decode    Role = "decode"
)

// Replica is one engine, with the load and the cache that the router keeps for it.
// Its exported fields must not change once it has been in an [Endpoint].
type Replica struct {
	Name string
	// URL identifies the engine to the other routers of a cluster.
	URL  string
	Role Role
	// Monitor, if set, is told when requests find the replica failing.
	Monitor Monitor
	// Transport is the caller's way to reach the engine, such as a connection pool. The router only hands it back.
	Transport any

	router *Router
	cache  atomic.Pointer[ReplicaCache]

	inFlight, handoffs         atomic.Int64
	peerInFlight, peerHandoffs atomic.Int64
	// extraSequences counts the choices and prompts of the requests in flight, beyond one for each.
	extraSequences, peerExtraSequences atomic.Int64
	unranked                           int // sequences whose rank the engine chose; guarded by the router's lock
	emptying                           emptying
	limit                              engineLimit
	passiveHealth
}

// NewReplica returns a replica for [Router.SetEndpoints].
func (r *Router) NewReplica(name, url string) *Replica {
	asks := make(chan struct{}, 1)
	return &Replica{Name: name, URL: url, Monitor: noMonitor{}, router: r, limit: engineLimit{asks: asks, headroom: restingHeadroom}}
}

// Work counts what a replica is doing for this router, and for the others in its cluster.
type Work struct {
	InFlight, PeerInFlight int
	// Handoffs are finished prefills whose blocks a decoder has yet to pull. They are no load, but a drain waits for them.
	Handoffs, PeerHandoffs int

	extraSequences int
}

// load is the number of sequences in flight from all routers.
func (w Work) load() int { return w.InFlight + w.PeerInFlight + w.extraSequences }

// Work returns the replica's present work.
func (r *Replica) Work() Work {
	return Work{
		InFlight: int(r.inFlight.Load()), PeerInFlight: int(r.peerInFlight.Load()),
		Handoffs: int(r.handoffs.Load()), PeerHandoffs: int(r.peerHandoffs.Load()),
		extraSequences: int(r.extraSequences.Load() + r.peerExtraSequences.Load()),
	}
}
