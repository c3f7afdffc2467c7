package routing

import (
	"cmp"
	"math"
	"math/bits"
	"time"

	"github.com/warmgate/warmgate/routing/kvcache"
	"github.com/warmgate/warmgate/routing/prompt"
)

// A segment of an outline is about 1/segmentsInCache of the smallest cache, within limits in tokens.
const (
	segmentsInCache = 512
	minSegment      = 64
	maxSegment      = 1024
)

// A prefix is hot while hotUsers requests use it. But a burst, such as many samples for one prompt, is no sign that more
// will follow, so the prefix must have been known for a time that grows with the price of a copy: a tenth of a usual prefill.
const (
	hotUsers          = 3
	burstTimePerToken = time.Second / defaultRate / 10
)

// turn is a request with a long prompt, from its arrival to its end. Its outline is all that is kept of the prompt
// for that long, and is what relates it to the earlier turns of its session. It is guarded by the router's lock.
type turn struct {
	kvcache.Outline
	model  string // for an adapter, its base model
	tenant string
	short  int // a prefill of up to this many tokens is never held

	admission *admission    // nil until the turn has begun
	pause     time.Duration // since the reused part of the prompt was last used
	hot       int           // tokens at the start of the prompt
	rank      *rankCache    // where the prompt is prefilled, or nil
	prefilled Prediction    // with the count of a prefill replica, once its leg has ended
	fitted    bool          // the rank had room for it beside the requests that it was serving
	announced time.Time     // when the other routers were last told of the turn
	hold
}

// smallestCache is in tokens, and 0 if no engine has told the size of its cache.
func (p *pool) smallestCache() (smallest int) {
	for rank := range p.prefillRanks {
		if tokens := rank.cache.tokens; tokens > 0 {
			smallest = min(cmp.Or(smallest, tokens), tokens)
		}
	}
	return smallest
}

// segmentFor is a power of two, so that the keys of a longer segment are some of those of a shorter one.
func segmentFor(cacheTokens int) int {
	tokens := min(max(cacheTokens/segmentsInCache, minSegment), maxSegment)
	return 1 << (bits.Len(uint(tokens)) - 1)
}

// newTurn returns nil for a prompt that is shorter than a segment.
func (l *Lease) newTurn(pool *pool) *turn {
	p := l.promptForPolicy()
	if p == nil || p.tokens < minSegment {
		return nil
	}
	smallest := cmp.Or(pool.smallestCache(), defaultRemembered)
	// The sketch comes first, since it is the same whichever replicas were asked for tokens.
	keys, unit := p.sketch.Chain, prompt.ChunkTokens
	if !p.sketched {
		unit = math.MaxInt
		for _, c := range p.chains {
			if c.blockSize < unit {
				keys, unit = c.keys, c.blockSize
			}
		}
	}
	step := max(segmentFor(smallest)/unit, 1)
	if len(keys) < step {
		return nil
	}
	t := &turn{Keys: make([]kvcache.Key, len(keys)/step), Tokens: p.tokens, model: pool.ready[0].Models[0].ID, tenant: l.request.Tenant}
	t.short = min(max(smallest/shortShare, minShort), maxShort)
	for i := range t.Keys {
		t.Keys[i] = keys[(i+1)*step-1]
	}
	return t
}

// beginTurn recognises a request's session, once. The caller holds the lock, as for the rest of this file.
func (r *Router) beginTurn(t *turn, now time.Time) {
	if t == nil || t.admission != nil {
		return
	}
	t.admission = r.admissionFor(t.model)
	t.admission.turns[t] = struct{}{}
	t.admission.refresh(r.view.Load().pool(t.model), now)
	recent := &t.admission.recent
	t.Reused = recent.Match(t.Keys)
	if t.Reused > 0 {
		t.pause = recent.Idle(t.Keys[t.Reused-1], now)
	}
	burstStart := now.Add(-time.Duration(t.Tokens) * burstTimePerToken)
	if hot := recent.MatchShared(t.Keys, hotUsers, burstStart); hot > 0 {
		t.hot = t.TokensIn(hot + 1) // The prefix ends somewhere in the next segment.
	}
	recent.Acquire(t.Outline, now)
}

// refine tells a candidate what the working sets know of the prompt.
func (t *turn) refine(c *Candidate, at *location) {
	// A sketch table ages only by new text, so it remembers a prompt for too long where sessions are reused in turn.
	// An eighth of the credit is left, since the engine may keep more than it tells, as in a lower tier.
	if !at.match.exact() && c.Cached > 0 && at.rank.capacity() > 0 {
		if kept := at.rank.working.Match(t.Keys); kept < t.Reused {
			evicted := max(c.Cached-t.TokensIn(kept+1), 0) * 7 / 8
			c.Cached -= evicted
			c.Uncached += evicted
		}
	}
	c.Hot = min(max(t.hot-c.Cached, 0), c.Uncached)
}

// placeOn counts the prompt in the working set of the rank that is to prefill it, which may be nil.
func (t *turn) placeOn(rank *rankCache, now time.Time) {
	t.admitted = true
	t.leaveRank(now)
	t.rank = rank
	t.prefilled = Prediction{}
	t.announced = time.Time{}
	if rank != nil {
		rank.working.Acquire(t.Outline, now)
		rank.trimWorkingSet(now)
		t.fitted = rank.working.InUse()+rank.peers.Active <= rank.capacity()
	}
}

func (t *turn) leaveRank(now time.Time) {
	if t.rank != nil {
		t.rank.working.Release(t.Outline, now)
		t.rank.trimWorkingSet(now)
	}
}

// endTurn leaves the prompt to age in the working sets. On a prefill that begins only now, and not at the end of
// its leg, since the session cannot come back before it has its answer.
func (r *Router) endTurn(l *Lease, now time.Time) {
	t, record := l.turn, &l.request.Record
	l.turn = nil
	if t == nil || t.admission == nil {
		return
	}
	a := t.admission
	delete(a.turns, t)
	a.keepPlace(t, now)
	var reuse Reuse
	if t.rank != nil && record.succeeded() && !l.moves.moved && l.request.Continues == nil {
		prediction := cmp.Or(t.prefilled, record.Prediction)
		t.rank.tokenRatio.observe(t.Tokens, record.Usage.Prompt)
		reuse = t.reuse(prediction)
		a.shortage.add(reuse, t.rank, a.cacheTokens, now)
		if reuse.Returned > 0 && t.fitted && 2*prediction.Cached > t.Tokens {
			a.shortage.addProtected(reuse, now)
		}
	}
	prefilled := record.succeeded() || record.TTFT > 0
	if l.session != 0 && prefilled {
		t.Reused = len(t.Keys) // The header shows that even a first turn is to be continued.
	}
	t.leaveRank(now)
	a.recent.Release(t.Outline, now)
	if !prefilled {
		a.recent.Forget(t.Keys[t.Reused:]) // If the request is sent again, it must not seem to have lost them.
		return
	}
	if r.outbox.open.Load() {
		ended := t.announcement()
		ended.Reuse = reuse
		addToOutbox(&r.outbox, &r.outbox.delta.Turns, ended)
	}
}

// reuse takes the engine's own count of cached tokens if there is one: it may have had them in a tier that the router cannot see.
func (t *turn) reuse(p Prediction) Reuse {
	history := t.TokensIn(t.Reused) - t.hot // A hot prefix needs no protection, and one more copy of it is no loss.
	if t.pause > t.rank.refillTime() || history <= t.short {
		return Reuse{}
	}
	cached := p.Cached
	if p.HasReported {
		cached = t.rank.tokenRatio.ours(p.Reported)
	}
	return Reuse{Returned: history, Recomputed: min(max(t.TokensIn(t.Reused)-cached, 0), history)}
}
