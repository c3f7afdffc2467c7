package routing

import (
	"math"
	"time"
)

// These are shares of all the ranks' tokens, counted over about one refill time. They are thus also shares of the ranks' time for prefill.
const (
	// The caches become short when engines recompute this much of what sessions had lost.
	recomputedToStart = 0.5
	// Keeping idle sessions cached pays only while this much of them comes back soon. Chats whose users take their time do not.
	returnedToGoOn = 0.25
)

// If futileAfter sessions in a row lose their history although room was kept for them, the engines do not
// cache as they seem to, and nothing is held for futileFor.
const (
	futileAfter = 16
	futileFor   = time.Hour
)

// Reuse measures a turn that came within a refill time of its session's last one. It is zero for any other.
type Reuse struct {
	// Returned is the tokens of the session's history, and Recomputed those of them that the engine had lost.
	Returned, Recomputed int
}

// shortage judges whether sessions are evicting one another from a model's caches. It goes by what engines were seen to
// recompute, and not by the sizes that they tell, since a lower tier or a sliding window can make a cache hold far more.
type shortage struct {
	// returned and recomputed sum up the turns' Reuse. From asOf on, they fall by a factor of e in each refill time.
	returned, recomputed float64
	asOf                 time.Time
	refill               time.Duration

	// seen is when the caches were last known to be short. It is zero once that has stopped mattering.
	seen time.Time

	lostInARow  int
	futileUntil time.Time
}

// add counts a turn on a rank, in a pool whose caches hold that many tokens.
func (s *shortage) add(reuse Reuse, rank *rankCache, cacheTokens int, now time.Time) {
	if reuse.Returned <= 0 || rank.capacity() == 0 {
		return
	}
	kept := s.kept(now)
	s.returned = kept*s.returned + float64(reuse.Returned)
	s.recomputed = kept*s.recomputed + float64(reuse.Recomputed)
	s.asOf, s.refill = now, rank.refillTime()
	if s.recomputed > recomputedToStart*float64(cacheTokens) && now.After(s.futileUntil) {
		s.seen = now
	}
}

// addProtected judges a turn that should have found its history cached.
func (s *shortage) addProtected(reuse Reuse, now time.Time) {
	if s.seen.IsZero() || 2*reuse.Recomputed < reuse.Returned {
		s.lostInARow = 0
		return
	}
	s.lostInARow++
	if s.lostInARow == futileAfter {
		*s = shortage{futileUntil: now.Add(futileFor)}
	}
}

// renew notes that requests are still held. It does not start a shortage again that has ended.
func (s *shortage) renew(now time.Time) {
	if !s.seen.IsZero() {
		s.seen = now
	}
}

// kept is the share of the sums that is left by now.
func (s *shortage) kept(now time.Time) float64 {
	return math.Exp(-max(now.Sub(s.asOf), 0).Seconds() / max(s.refill, 1).Seconds())
}

// lasts reports whether the caches are short. They count as so for as long as one hold may take,
// so that a moment with nothing held does not let the sessions thrash again.
func (s *shortage) lasts(maxHold time.Duration, cacheTokens int, now time.Time) bool {
	if s.seen.IsZero() {
		return false
	}
	if now.Sub(s.seen) >= maxHold || s.kept(now)*s.returned < returnedToGoOn*float64(cacheTokens) {
		s.seen = time.Time{}
	}
	return !s.seen.IsZero()
}
