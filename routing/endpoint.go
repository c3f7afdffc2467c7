package routing

import (
	"cmp"
	"math"
)

// Health is the result of a replica's health checks.
type Health uint8

// Only a Healthy replica gets new requests.
const (
	Healthy Health = iota
	// Unchecked has just been added. A request that no other replica can serve waits briefly for its first check.
	Unchecked
	// Overloaded answered its check with 429 or 503. A request that no other replica can serve has it checked again.
	Overloaded
	Unhealthy
	// Lagging works, but was ejected as slow or busy. It serves only the responses that it has stored.
	Lagging
)

// Endpoint is the state of a replica at one moment. With only Replica and Models set, it takes requests.
type Endpoint struct {
	Replica *Replica
	// Models are those that it serves, its main one first. While it is not healthy they
	// stay listed, so that a request for one gets 503 and not 404.
	Models []Model
	Health Health
	// Draining keeps new requests away, except those for a response that it has stored.
	Draining bool
	// Moving is set, with Draining, if its running answers are to go on elsewhere.
	Moving bool
	// Terminating is set for a replica that is about to stop. It takes new requests, and keeps its answers, only while no other can take its place.
	Terminating bool
	// Removed keeps all requests away. Such a replica stays listed until its work has ended, so that other routers see it.
	Removed bool

	// Weight is its share of traffic relative to the others', 1 by default.
	Weight float64
	// MaxInFlight, if over 0, lowers [Settings.MaxInFlight] for this replica.
	MaxInFlight int
	// MaxContext, if over 0, is the most tokens that it takes. Requests are held to these limits only in a pool
	// where they differ, or where some replica has ContextMeasured set, since an engine enforces its own.
	MaxContext      int
	ContextMeasured bool
	// Engine is nil for a generic one, which is never pinned to a rank, split, or asked for a stream's usage.
	Engine *EngineInfo

	id          int  // small, and the same for as long as the replica is listed
	servesAlone bool // it is a decoder that may serve without a prefill
	stillServes bool // it is terminating, and some pool cannot do without it
}

// Model is a model, another served name for it, or an adapter.
type Model struct {
	ID string
	// Adapter is set for a LoRA adapter, whose blocks are cached apart from its base model's.
	Adapter bool
	// OnDemand is set for an adapter that the other replicas of its base model may load too. See [ModelFinder.Spread].
	OnDemand bool
	// Source is the hub id or folder that an adapter was loaded from, if the engine tells.
	Source string
	// Entry is the engine's JSON object for it in GET /v1/models. If it is nil, the list gives just the id.
	Entry []byte
}

func (e *Endpoint) maxInFlight(s *Settings) int {
	return min(cmp.Or(e.MaxInFlight, math.MaxInt), cmp.Or(s.MaxInFlight, math.MaxInt))
}

// full reports whether the replica has as many requests as the operator allows.
func (e *Endpoint) full(s *Settings) bool {
	own := int(e.Replica.inFlight.Load())
	return e.Replica.atLimit(own, own+int(e.Replica.peerInFlight.Load()), e.maxInFlight(s))
}

// atLimit counts other routers' load too, but this router may always use its own
// share: otherwise a busy peer would refill each slot as soon as it was free.
func (r *Replica) atLimit(own, all, limit int) bool {
	return all >= limit && own >= max(limit/(int(r.router.peers.Load())+1), 1)
}

// assignIDs keeps each replica's ID from before, and gives a new replica the lowest free one, since policies index slices by them.
func assignIDs(endpoints, before []Endpoint) {
	ids := map[*Replica]int{}
	for _, e := range before {
		ids[e.Replica] = e.id
	}
	taken := map[int]bool{}
	for i := range endpoints {
		if id, known := ids[endpoints[i].Replica]; known {
			endpoints[i].id = id
			taken[id] = true
		}
	}
	free := 0
	for i := range endpoints {
		if _, known := ids[endpoints[i].Replica]; known {
			continue
		}
		for taken[free] {
			free++
		}
		endpoints[i].id = free
		free++
	}
}
