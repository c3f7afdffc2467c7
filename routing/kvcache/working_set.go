package kvcache

import (
	"slices"
	"time"
)

// Outline is a long prompt in brief: the keys that end its segments, which are of equal length.
type Outline struct {
	Keys   []Key
	Tokens int // in the whole prompt
	// Reused counts the leading segments that an earlier prompt had too.
	Reused int
}

// TokensIn returns the length of that many segments.
func (o Outline) TokensIn(segments int) int {
	return int(int64(o.Tokens) * int64(segments) / int64(max(len(o.Keys), 1)))
}

// continues reports whether the prompt is mostly an earlier one, as a session's next turn is.
func (o Outline) continues() bool { return 2*o.Reused > len(o.Keys) }

// WorkingSet follows the segments of recent prompts in their order of use, as an engine's cache does with blocks.
//
// A segment is live while a request uses it, and for a while afterwards if it has been reused, since its session is
// then likely to come back. All that was used later is live too: an engine would evict the older segment first.
//
// The zero value is empty. It is not safe for concurrent use.
type WorkingSet struct {
	segments map[Key]*segment
	// The idle segments form a list, from the least recently used. Those before firstLive are not live.
	oldest, newest, firstLive *segment

	tokens, inUse int
	live          Live
}

// Live measures the live part of a WorkingSet.
type Live struct {
	Tokens   int
	Sessions int // prompts that continue an earlier one, and that no later one continues
}

type segment struct {
	key          Key
	older, newer *segment
	added, used  int64 // Unix nanoseconds
	tokens       int32
	users        int32
	live, reused bool
	endsSession  bool
}

// Match returns how many of a prompt's leading segments are in the set.
func (w *WorkingSet) Match(keys []Key) int {
	return searchPrefix(len(keys), 0, func(i int) bool { return w.segments[keys[i]] != nil })
}

// MatchLive returns how many of a prompt's leading segments were live at the last call of Live, or have been used since.
func (w *WorkingSet) MatchLive(keys []Key) int {
	return searchPrefix(len(keys), 0, func(i int) bool {
		s := w.segments[keys[i]]
		return s != nil && s.live
	})
}

// MatchShared returns how many of a prompt's leading segments have at least that many users, and were added by a time.
func (w *WorkingSet) MatchShared(keys []Key, users int, by time.Time) int {
	return searchPrefix(len(keys), 0, func(i int) bool {
		s := w.segments[keys[i]]
		return s != nil && int(s.users) >= users && s.added <= by.UnixNano()
	})
}

// Idle returns how long a segment of the set has had no user.
func (w *WorkingSet) Idle(key Key, now time.Time) time.Duration {
	if s := w.segments[key]; s.users == 0 {
		return time.Duration(now.UnixNano() - s.used)
	}
	return 0
}

// Acquire keeps a prompt's segments live until Release.
func (w *WorkingSet) Acquire(o Outline, now time.Time) {
	if w.segments == nil {
		w.segments = map[Key]*segment{}
	}
	for _, key := range o.Keys {
		s := w.segments[key]
		if s == nil {
			s = &segment{key: key, added: now.UnixNano()}
			w.segments[key] = s
		} else if s.users == 0 {
			w.unlink(s)
		}
		w.addUsers(s, +1)
	}
	w.describe(o)
}

// Release ends a use that Acquire began. More of the prompt may count as reused by now.
func (w *WorkingSet) Release(o Outline, now time.Time) {
	w.describe(o)
	for _, key := range slices.Backward(o.Keys) { // Engines evict a prompt from its end.
		s := w.segments[key]
		w.addUsers(s, -1)
		if s.users == 0 {
			s.used = now.UnixNano()
			w.link(s)
		}
	}
}

// Touch notes a use that has no end to wait for, such as one on another router.
func (w *WorkingSet) Touch(o Outline, now time.Time) {
	w.Acquire(o, now)
	w.Release(o, now)
}

// describe makes a prompt's segments live, as its latest use shows them.
func (w *WorkingSet) describe(o Outline) {
	tokens := int32(o.TokensIn(1))
	for i, key := range o.Keys {
		s := w.segments[key]
		w.count(s, -1)
		s.tokens = tokens
		s.live = true
		s.reused = i < o.Reused
		s.endsSession = i == len(o.Keys)-1 && o.continues()
		w.count(s, +1)
	}
}

// Live measures what is live, if an idle session counts only when it was last used after a time.
// A segment that has stopped being live stays so until it is used again.
func (w *WorkingSet) Live(after time.Time) Live {
	for s := w.firstLive; s != nil && (!s.reused || s.used <= after.UnixNano()); s = w.firstLive {
		w.count(s, -1)
		s.live = false
		w.count(s, +1)
		w.firstLive = s.newer
	}
	return w.live
}

// Trim forgets idle segments, the oldest first, while the set holds too many tokens or they were last used before a time.
func (w *WorkingSet) Trim(tokens int, before time.Time) {
	for s := w.oldest; s != nil && (w.tokens > tokens || s.used < before.UnixNano()); s = w.oldest {
		w.remove(s)
	}
}

// Forget takes segments out of the set, unless they have users.
func (w *WorkingSet) Forget(keys []Key) {
	for _, key := range keys {
		if s := w.segments[key]; s != nil && s.users == 0 {
			w.remove(s)
		}
	}
}

func (w *WorkingSet) remove(s *segment) {
	w.unlink(s)
	w.count(s, -1)
	delete(w.segments, s.key)
}

// InUse returns the tokens of the segments that have users.
func (w *WorkingSet) InUse() int { return w.inUse }

func (w *WorkingSet) addUsers(s *segment, users int32) {
	w.count(s, -1)
	s.users += users
	w.count(s, +1)
}

// count adds a segment to the totals if sign is +1, and takes it away if sign is -1.
func (w *WorkingSet) count(s *segment, sign int) {
	w.tokens += sign * int(s.tokens)
	if s.users > 0 {
		w.inUse += sign * int(s.tokens)
	}
	if s.live {
		w.live.Tokens += sign * int(s.tokens)
	}
	if s.live && s.endsSession {
		w.live.Sessions += sign
	}
}

func (w *WorkingSet) link(s *segment) {
	s.older = w.newest
	if w.newest == nil {
		w.oldest = s
	} else {
		w.newest.newer = s
	}
	w.newest = s
	if w.firstLive == nil {
		w.firstLive = s
	}
}

func (w *WorkingSet) unlink(s *segment) {
	if s.older == nil {
		w.oldest = s.newer
	} else {
		s.older.newer = s.newer
	}
	if s.newer == nil {
		w.newest = s.older
	} else {
		s.newer.older = s.older
	}
	if w.firstLive == s {
		w.firstLive = s.newer
	}
	s.older, s.newer = nil, nil
}
