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
	caches cacheSizes

	admission *admission    // nil until the turn has begun
	pause     time.Duration // since the reused part of the prompt was last used
	hot       int           // tokens at the start of the prompt
	rank      *rankCache    // where the prompt is prefilled, or nil
	announced time.Time     // when the other routers were last told of the turn
	hold
}

// cacheSizes sums up, in tokens, the caches that could prefill a request. One of unknown size is taken to be of a usual size.
type cacheSizes struct {
	smallest, total int
}

func (s *cacheSizes) add(cache *ReplicaCache) {
	tokens := cmp.Or(cache.tokens, defaultRemembered)
	s.smallest = min(cmp.Or(s.smallest, tokens), tokens)
	s.total += tokens * len(cache.ranks)
}

// segment is a power of two, so that the keys of a longer segment are some of those of a shorter one.
func (s cacheSizes) segment() int {
	tokens := min(max(s.smallest/segmentsInCache, minSegment), maxSegment)
	return 1 << (bits.Len(uint(tokens)) - 1)
}

// newTurn returns nil for a prompt that is shorter than a segment.
func (l *Lease) newTurn(pool *pool) *turn {
	p := l.promptForPolicy()
	if p == nil {
		return nil
	}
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
	step := max(p.caches.segment()/unit, 1)
	if len(keys) < step {
		return nil
	}
	t := &turn{Keys: make([]kvcache.Key, len(keys)/step), Tokens: p.tokens, model: pool.ready[0].Models[0].ID, caches: p.caches}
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
	t.admission.cacheTokens = t.caches.total
	t.admission.turns[t] = struct{}{}
	t.admission.trim(now)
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
	if !at.match.exact() && c.Cached > 0 && at.rank.cache.tokens > 0 {
		if kept := at.rank.working.Match(t.Keys); kept < t.Reused {
			evicted := max(c.Cached-t.TokensIn(kept+1), 0)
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
	t.rank, t.announced = rank, time.Time{}
	if rank != nil {
		rank.working.Acquire(t.Outline, now)
		rank.trimWorkingSet(now)
	}
}

func (t *turn) leaveRank(now time.Time) {
	if t.rank != nil {
		t.rank.working.Release(t.Outline, now)
		t.rank.trimWorkingSet(now)
	}
}

// maxTokensPerEstimate keeps a wrong usage from filling a working set. Text in any script has fewer.
const maxTokensPerEstimate = 8

// endTurn leaves the prompt to age in the working sets. On a prefill that begins only now, and not at the end of
// its leg, since the session cannot come back before it has its answer.
func (r *Router) endTurn(l *Lease, now time.Time) {
	t, record := l.turn, &l.request.Record
	l.turn = nil
	if t == nil || t.admission == nil {
		return
	}
	var reuse Reuse
	if t.rank != nil && record.succeeded() {
		reuse = t.reuse(record.Prediction)
		t.admission.shortage.add(reuse, t.rank, t.admission.cacheTokens, now)
	}
	if usage := record.Usage; record.Prediction.Match == ByPrefix && usage.Reported && usage.Prompt > 0 {
		t.Tokens = min(usage.Prompt, maxTokensPerEstimate*t.Tokens)
	}
	if l.session != 0 && t.admitted {
		t.Reused = len(t.Keys) // The header shows that even a first turn is to be continued.
	}
	t.leaveRank(now)
	t.admission.recent.Release(t.Outline, now)
	delete(t.admission.turns, t)
	t.admission.keepPlace(t, now)
	if r.outbox.open.Load() {
		ended := t.announcement()
		ended.Reuse = reuse
		addToOutbox(&r.outbox, &r.outbox.delta.Turns, ended)
	}
}

// reuse takes the engine's own count of cached tokens if there is one: it may have had them in a tier that the router cannot see.
func (t *turn) reuse(p Prediction) Reuse {
	history := t.TokensIn(t.Reused) - t.hot // A hot prefix needs no protection, and one more copy of it is no loss.
	if t.pause > t.rank.refillTime() || history <= t.shortTokens() {
		return Reuse{}
	}
	cached := p.Cached
	if p.HasReported {
		cached = p.Reported
	}
	return Reuse{Returned: history, Recomputed: min(max(t.TokensIn(t.Reused)-cached, 0), history)}
}
