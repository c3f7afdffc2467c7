package dispatch

import (
	"math/bits"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/warmgate/warmgate/routing"
)

const (
	maxSessions = 1 << 18
	// A session moves on once its replica's load is over twice the lightest's, and this many more.
	sessionSlack = 8
)

type sessionEntry struct {
	place Place
	moved int64 // Unix nanoseconds
}

func sessionNews(key uint64, e sessionEntry) Session { return Session{key, e.place, e.moved} }

// sessions remembers where each session was last served. It is guarded by Dispatcher.mu.
type sessions struct {
	recent[uint64, sessionEntry]
}

// sessionKey keeps different keys' and models' sessions apart. It is 0 for no session.
func sessionKey(key, model string, session []byte) uint64 {
	if len(session) == 0 {
		return 0
	}
	return xxhash.Sum64(session) ^ bits.RotateLeft64(xxhash.Sum64String(key), 21) ^ bits.RotateLeft64(xxhash.Sum64String(model), 42) | 1
}

func placeOf(o offer) Place {
	if o.target == nil {
		return Place{URL: o.Root}
	}
	return o.target.place()
}

// stay returns the index of the offer where the session was last served, or -1 if it must move.
func (s *sessions) stay(session uint64, offers []offer, candidates []routing.Candidate) int {
	last, known := s.entries[session]
	if !known {
		return -1
	}
	at := slices.IndexFunc(offers, func(o offer) bool { return placeOf(o) == last.place })
	if at < 0 {
		return -1
	}
	for _, other := range candidates {
		if float64(candidates[at].Load-sessionSlack)/candidates[at].Weight > 2*float64(other.Load)/other.Weight {
			return -1
		}
	}
	return at
}

// learn keeps the latest move, so that routers agree.
func (s *sessions) learn(news Session) {
	if last, known := s.entries[news.Key]; !known || last.moved < news.Moved {
		s.put(news.Key, sessionEntry{news.Place, news.Moved}, news.Moved, maxSessions)
	}
}

// settleSession notes where a session is served. The caller holds d.mu.
func (d *Dispatcher) settleSession(session uint64, place Place, now time.Time) {
	if session == 0 {
		return
	}
	if last := d.sessions.entries[session]; last.place != place {
		news := Session{session, place, max(now.UnixNano(), last.moved+1)}
		d.sessions.learn(news)
		post(&d.outbox, &d.outbox.news.Sessions, news)
	}
}
