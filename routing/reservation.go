package routing

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/warmgate/warmgate/routing/kvcache"
)

// maxStarting bounds the requests on a rank that each new prompt is compared with.
const maxStarting = 8

// Reservation is one leg's slot on one replica. It must not be changed.
type Reservation struct {
	*Endpoint
	// Rank is the data-parallel rank to send the leg to, if Ranks is over 1. Otherwise the engine chooses.
	Rank, Ranks int

	lease  *Lease
	policy string
	sent   time.Time

	// These describe the leg to a review, which runs on another goroutine and must not read the request.
	earlier, later       *Reservation
	model                string
	length, maxTokens    int
	sequences, uncached  int  // the tokens are an estimate unless caches matter, and 0 for a decoder that is handed its blocks
	usesModel            bool // an engine that is hung still answers /tokenize
	streamed             bool // its text will show as it is generated
	bound                bool // the request cannot be retried on another replica
	retried              bool // an engine has failed it before, so it gets no retry after a hang
	silence              time.Duration
	transport            Aborter // set before sentAt
	sentAt, firstTextAt  atomic.Int64
	waitingAt            atomic.Int64 // when it was last thought to wait in the engine
	answering, resumable atomic.Bool
	interrupted          atomic.Bool

	streaming    bool // the replica's limit counts it as running
	sampledTexts int
	sampledAt    time.Time

	// The rest is set only if caches matter.
	rank        *rankCache
	match       match
	tokens      int // in the prompt
	cached      int // tokens in any tier, as predicted
	prefillTurn prefillTurn
	// unkeyed is its part of rankCache.unkeyed.
	unkeyed  int
	ticket   Ticket
	forecast *kvcache.Use
	check    driftCheck
}

// reserve counts the request against a location at once, so that the next decision sees it. The caller holds the lock.
func (l *Lease) reserve(at *location, c Candidate, policy string, now time.Time) *Reservation {
	res := &l.first
	if res.lease != nil {
		res = new(Reservation)
	}
	*res = Reservation{Endpoint: at.Endpoint, lease: l, policy: policy, rank: at.rank, match: at.match}
	res.describe(c)
	res.Replica.inFlight.Add(1)
	res.Replica.extraSequences.Add(int64(res.sequences - 1))
	res.Replica.reservations.add(res)
	res.Replica.placedAt = res.Replica.clock(now)
	l.held = append(l.held, res)
	if pin := l.request.Pin; pin != nil && pin.Replica == res.Replica {
		res.Rank, res.Ranks = pin.Rank, len(res.Replica.cacheOrDefault().ranks)
	}
	rank, p := at.rank, l.prompt
	if rank == nil {
		res.Replica.unranked += res.sequences
		return res
	}
	res.Rank, res.Ranks = rank.number, len(rank.cache.ranks)
	res.tokens, res.cached = p.tokens, p.foundTokens(at.match)
	if rank.index.HasLowerTier() {
		res.prefillTurn.ahead = tokens(rank.backlog.jobs)
	}
	res.ticket = rank.backlog.Add(now, c.Uncached)
	rank.requests += res.sequences
	rank.active += p.tokens
	if len(rank.starting) == maxStarting {
		rank.starting = slices.Delete(rank.starting, 0, 1)
	}
	rank.starting = append(rank.starting, res)
	if at.match.exact() {
		res.forecast = rank.forecast.Add(p.chains[at.match.chain].keys, at.match.present)
		if l.request.Continues == nil { // Its prompt is longer than the one that it is routed by.
			res.check = p.driftCheck(at)
		}
	} else {
		res.unkeyed = c.Uncached
		rank.unkeyed += res.unkeyed
	}
	return res
}

// bytesPerToken is on the low side, so that a prompt whose tokens were not counted is not underestimated.
const bytesPerToken = 3

// describe copies what reviews need from the request. The caller holds the lock.
func (res *Reservation) describe(c Candidate) {
	l, request := res.lease, res.lease.request
	res.model, res.length, res.maxTokens = l.model, l.likelyLength, request.MaxTokens
	res.sequences = max(request.Sequences, 1)
	res.uncached = max(c.Uncached, 1)
	if l.prompt == nil || c.Cached+c.Uncached == 0 {
		res.uncached = max(len(request.Body)/bytesPerToken, 1)
	}
	res.usesModel = !request.NeedsNoModel
	res.streamed = request.Stream && !request.Tools
	res.bound = l.only != nil || l.onlyPrefill != nil || l.router.settings.Load().Retries == 0
	res.retried = l.retries.accepted > 0
	if res.usesModel && request.Pin == nil {
		res.Replica.lastRoute = request.Route
	}
}

// release ends a reservation, unless it has ended, and gives its slot to a waiting request. The caller holds the lock.
func (l *Lease) release(res *Reservation, now time.Time) {
	i := slices.Index(l.held, res)
	if i < 0 {
		return
	}
	l.held = slices.Delete(l.held, i, i+1)
	res.Replica.inFlight.Add(-1)
	res.Replica.extraSequences.Add(int64(1 - res.sequences))
	res.Replica.reservations.remove(res)
	if rank := res.rank; rank != nil {
		res.leaveStarting()
		rank.backlog.End(now, res.ticket)
		rank.forecast.Release(res.forecast)
		rank.unkeyed -= res.unkeyed
		res.unkeyed = 0
		rank.requests -= res.sequences
		rank.busyAt = now
		rank.active -= res.tokens
	} else {
		res.Replica.unranked -= res.sequences
	}
	res.countEnd()
	l.keepSlot(res)
	l.router.fillSlots(res.Replica, now)
}

// leaveStarting stops new prompts from being compared with this one. The caller holds the lock.
func (res *Reservation) leaveStarting() {
	if res.rank == nil {
		return
	}
	if i := slices.Index(res.rank.starting, res); i >= 0 {
		res.rank.starting = slices.Delete(res.rank.starting, i, i+1)
	}
}

// prefilled notes that the prompt no longer waits for prefill. The caller holds the lock.
func (res *Reservation) prefilled(now time.Time) {
	if rank := res.rank; rank != nil {
		rank.backlog.FirstToken(now, res.ticket)
		if rank.index.HasLowerTier() {
			res.passTurn(now)
		}
		rank.forecast.Prefilled(res.forecast)
		rank.unkeyed -= res.unkeyed
		res.unkeyed = 0
	}
}

// An Aborter ends a leg's wait for its engine. Abort is called under the router's lock, and must not block.
type Aborter interface {
	Abort()
}

// OnInterrupt names what is to be aborted if the replica hangs or falls asleep. It must be called before Sent.
func (res *Reservation) OnInterrupt(transport Aborter) {
	if res.sentAt.Load() == 0 {
		res.transport = transport
	}
}

// Interrupted reports whether the router has aborted the leg because its replica has stopped.
func (res *Reservation) Interrupted() bool { return res.interrupted.Load() }

// Sent notes that the leg is about to be written, so that its prompt counts as sent there, on other routers too.
func (res *Reservation) Sent(now time.Time) {
	res.sent = now
	res.sentAt.Store(res.Replica.clock(now))
	rank, p := res.rank, res.lease.prompt
	if rank == nil {
		return
	}
	rank.sketches.Load().Remember(p.sketch.Chain)
	res.lease.router.outbox.addPrompt(rank.id(), p.sketch.Chain)
	if res.match.exact() {
		rank.index.Expect(p.chains[res.match.chain].keys, now)
	}
}

func (res *Reservation) prediction() Prediction {
	if res.rank == nil {
		return Prediction{}
	}
	return Prediction{Match: res.match.kind(), Fallback: res.match.fallback, Cached: res.cached}
}
