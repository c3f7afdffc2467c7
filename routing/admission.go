package routing

import (
	"math"
	"time"

	"github.com/warmgate/warmgate/routing/kvcache"
)

const (
	// A request is short if it has at most 1/shortShare of the smallest cache to prefill, within limits in tokens.
	shortShare = 64
	minShort   = 512
	maxShort   = 16 << 10

	// usableShare of a cache is given out. The rest is for the answers, and for the growth of the sessions that are there.
	usableShare = 0.97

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

	held     modelQueue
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

func (a *admission) trim(now time.Time) {
	a.recent.Trim(recentCaches*max(a.cacheTokens, defaultRemembered), now.Add(-recentLife))
}

func (a *admission) isShort(s *Settings, now time.Time) bool {
	return a.shortage.lasts(s.MaxHold, a.cacheTokens, now)
}

// shortTokens is the most that a request can have to prefill and never be held for it.
func (t *turn) shortTokens() int {
	return min(max(t.caches.smallest/shortShare, minShort), maxShort)
}

// staysWarm reports whether the turn can go on where its session is cached, or is too short to matter.
func (t *turn) staysWarm(c *Candidate, rank *rankCache, now time.Time) bool {
	short := t.shortTokens()
	if c.Uncached > max(c.Cached, short) {
		return false
	}
	// Behind more requests than the cache holds, it would lose its blocks while it waited in the engine.
	adds := t.Tokens - t.TokensIn(rank.working.MatchShared(t.Keys, 1, now))
	return adds <= short || rank.working.InUse()+adds <= rank.warmTokens()
}

// refillTime is how long the rank would take to prefill all that it can hold. An idle session is worth its room for
// as long: a share of the cache for that time costs as much as the same share of that time to prefill it again.
func (rank *rankCache) refillTime() time.Duration {
	seconds := float64(rank.warmTokens()) / rank.backlog.rate.perSecond()
	return max(time.Duration(min(seconds, recentLife.Seconds())*float64(time.Second)), time.Millisecond)
}

func (rank *rankCache) warmTokens() int { return rank.cache.tokens }

func (rank *rankCache) trimWorkingSet(now time.Time) {
	rank.working.Trim(rank.warmTokens(), now.Add(-recentLife))
}

func (rank *rankCache) usableTokens() int { return int(usableShare * float64(rank.warmTokens())) }

// room returns how many tokens the rank can take without evicting a live session. A rank with nothing to do
// also has room for what it could prefill in twice the time that it has idled, since it may idle for as long again.
func (rank *rankCache) room(now time.Time) int {
	live := rank.working.Live(now.Add(-rank.refillTime())).Tokens
	if live == 0 || rank.cache.tokens == 0 {
		return math.MaxInt
	}
	room := rank.usableTokens() - live
	if rank.requests+rank.peers.Requests == 0 {
		room = max(room, 0) + int(2*rank.working.Unused(now).Seconds()*rank.backlog.rate.perSecond())
	}
	return room
}

// admitTurn refines the candidates for a turn's prefill, and reports whether any is left.
func (r *Router) admitTurn(t *turn, now time.Time) bool {
	s := &r.scratch
	for i := range s.locations {
		if at := &s.locations[i]; at.rank != nil {
			t.refine(&s.candidates[i], at)
		}
	}
	if r.mayHold(t, now) {
		s.dropCrowded(t, now)
	}
	return len(s.candidates) > 0
}

// dropCrowded takes out the candidates where a turn would evict a live session. If none is left, the turn notes what it needs.
func (s *scratch) dropCrowded(t *turn, now time.Time) {
	need, kept := math.MaxInt, 0
	for i := range s.locations {
		rank, c := s.locations[i].rank, &s.candidates[i]
		if rank != nil && !t.staysWarm(c, rank, now) {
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
