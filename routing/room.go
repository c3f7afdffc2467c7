package routing

import (
	"cmp"
	"math"
	"time"
)

// usableShare of a cache is given out. The rest is for the answers, and for the growth of the sessions that are there.
const usableShare = 0.97

// capacity is what the rank can keep warm, in tokens as the router counts them, or 0 if that is unknown.
// The caller holds the lock, as for the rest of this file.
func (rank *rankCache) capacity() int {
	return rank.tokenRatio.ours(cmp.Or(rank.cache.tokens+rank.warmBelow(), rank.assumedTokens))
}

// refillTime is how long the rank would take to prefill all that it can hold. An idle session is worth its room for
// as long: a share of the cache for that time costs as much as the same share of that time to prefill it again.
func (rank *rankCache) refillTime() time.Duration {
	seconds := float64(rank.capacity()) / rank.backlog.rate.perSecond()
	return max(time.Duration(min(seconds, recentLife.Seconds())*float64(time.Second)), time.Millisecond)
}

func (rank *rankCache) trimWorkingSet(now time.Time) {
	rank.working.Trim(rank.capacity(), now.Add(-recentLife))
}

func (rank *rankCache) usableTokens() int { return int(usableShare * float64(rank.capacity())) }

// room returns how many tokens the rank can take without evicting a live session. A rank with nothing to do
// also has room for what it could prefill in twice the time that it has idled, since it may idle for as long again.
func (rank *rankCache) room(now time.Time) int {
	live := rank.working.Live(now.Add(-rank.refillTime())).Tokens
	if live == 0 || rank.capacity() == 0 {
		return math.MaxInt
	}
	room := rank.usableTokens() - live
	if rank.requests+rank.peers.Requests > 0 || rank.busyAt.IsZero() {
		rank.busyAt = now
		return room
	}
	return max(room, 0) + int(2*now.Sub(rank.busyAt).Seconds()*rank.backlog.rate.perSecond())
}

// tokenRatio compares an engine's counts of recent prompts with the router's, which are estimates under prefix routing.
type tokenRatio struct {
	router, engine float64
}

func (r *tokenRatio) observe(router, engine int) {
	const (
		keep = 1 - 1.0/32
		// Text in any script is within this factor of the estimate, so a wrong usage cannot make a cache seem vast or tiny.
		limit = 8
	)
	if engine > 0 {
		r.router = keep*r.router + float64(router)
		r.engine = keep*r.engine + float64(min(max(engine, router/limit), router*limit))
	}
}

// ours converts a count of the engine's.
func (r *tokenRatio) ours(tokens int) int {
	if r.engine == r.router {
		return tokens
	}
	return int(float64(tokens) * r.router / r.engine)
}
