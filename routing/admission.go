package routing

import (
	"cmp"
	"math"
	"time"

	"github.com/warmgate/warmgate/routing/kvcache"
)

const (
	// A request is short if it has at most 1/shortShare of the smallest cache to prefill, within limits in tokens.
	shortShare = 64
	minShort   = 512
	maxShort   = 16 << 10

	// A prompt is recognised for recentLife, or until prompts of recentCaches times the size of all caches have followed it.
	recentLife   = 10 * time.Minute
	recentCaches = 4
)

// admission decides which sessions of one model, with its adapters, have the caches. Once engines have been seen to
// recompute what sessions lost to one another, a request that would evict a live session is held back. The sessions
// that are cached then run on at full speed, and one that has been evicted waits for its next turn in a cache.
// It is guarded by the router's lock.
type admission struct {
	model string
	// recent has the long prompts that were sent to any replica, or that wait to be.
	recent      kvcache.WorkingSet
	turns       map[*turn]struct{} // that have begun and not ended
	cacheTokens int                // in all the ranks
	shortage    shortage

	held     waitList
	timerSet bool
	places   lru[kvcache.Key, keptPlace]
}

// admissionFor takes a base model. The caller holds the lock, as for the rest of this file.
func (r *Router) admissionFor(model string) *admission {
	a := r.admissions[model]
	if a == nil {
		a = &admission{model: model, turns: map[*turn]struct{}{}}
		a.places.limit = maxKeptPlaces
		r.admissions[model] = a
	}
	return a
}

// refresh follows the sizes of the pool's caches, and forgets old prompts.
func (a *admission) refresh(pool *pool, now time.Time) {
	smallest := pool.smallestCache()
	a.cacheTokens = 0
	for rank := range pool.prefillRanks {
		rank.assumedTokens = smallest
		a.cacheTokens += cmp.Or(rank.capacity(), defaultRemembered)
	}
	a.recent.Trim(a.recent.InUse()+recentCaches*max(a.cacheTokens, defaultRemembered), now.Add(-recentLife))
}

func (a *admission) isShort(s *Settings, now time.Time) bool {
	return a.shortage.lasts(s.MaxHold, a.cacheTokens, now)
}

// staysWarm reports whether the turn can go on where its session is cached, or is too short to matter.
func (t *turn) staysWarm(c *Candidate, rank *rankCache, now time.Time) bool {
	if c.Uncached > max(c.Cached, t.short) {
		return false
	}
	// Busy sessions that overfill a cache a little would each evict the end of the next one, at every turn.
	// A loss after a longer pause is no sign of that.
	if lost := t.TokensIn(t.Reused) - c.Cached; lost > t.short && t.pause < rank.refillTime()/4 {
		return false
	}
	// Behind more requests than the cache holds, it would lose its blocks while it waited in the engine.
	adds := t.Tokens - t.TokensIn(rank.working.MatchShared(t.Keys, 1, now))
	return adds <= t.short || rank.working.InUse()+rank.peers.Active+adds <= rank.capacity()
}

// admitTurn refines the candidates for a turn's prefill, and reports whether any is left.
func (r *Router) admitTurn(t *turn, now time.Time) bool {
	s := &r.scratch
	pinned := true // A replica that picks the rank itself would otherwise get all that fits nowhere else.
	for i := range s.locations {
		if at := &s.locations[i]; at.rank != nil {
			t.refine(&s.candidates[i], at)
		} else {
			pinned = false
		}
	}
	if pinned && r.mayHold(t, now) {
		s.dropCrowded(t, now)
	}
	return len(s.candidates) > 0
}

// dropCrowded takes out the candidates where a turn would evict a live session. If none is left, the turn notes what it needs.
func (s *scratch) dropCrowded(t *turn, now time.Time) {
	need, kept := math.MaxInt, 0
	for i := range s.locations {
		rank, c := s.locations[i].rank, &s.candidates[i]
		if !t.staysWarm(c, rank, now) {
			room := rank.room(now)
			adds := max(t.Tokens-t.TokensIn(rank.working.MatchLive(t.Keys)), 1)
			if adds > room {
				need = min(need, adds)
				continue
			}
		}
		s.locations[kept], s.candidates[kept] = s.locations[i], *c
		kept++
	}
	s.locations, s.candidates = s.locations[:kept], s.candidates[:kept]
	if kept == 0 {
		t.need = need
	}
}
