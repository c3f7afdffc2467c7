package routing

import (
	"math/bits"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	maxSessions = 1 << 18
	// A session moves once its replica has over twice the load of the lightest, plus sessionSlack requests.
	sessionSlack = 8
)

// sessionTable remembers where each session was last served. It is guarded by the router's lock.
type sessionTable struct {
	lru[uint64, sessionEntry]
}

type sessionEntry struct {
	rank  RankID
	moved int64 // Unix nanoseconds
}

// sessionKey keeps the sessions of different owners and models apart. It is never 0, which stands for no session.
// Routers send it to one another, so it must not change between releases.
func sessionKey(owner, model, session string) uint64 {
	return xxhash.Sum64String(session) ^ bits.RotateLeft64(xxhash.Sum64String(owner), 21) ^ bits.RotateLeft64(xxhash.Sum64String(model), 42) | 1
}

func (at *location) rankID() RankID {
	if at.rank == nil {
		return RankID{URL: at.Replica.URL}
	}
	return at.rank.id()
}

// find returns the index of the candidate where the session was last served, or -1 if it must move.
func (t *sessionTable) find(session uint64, s *scratch) int {
	last, known := t.get(session)
	if !known {
		return -1
	}
	i := slices.IndexFunc(s.locations, func(at location) bool { return at.rankID() == last.rank })
	if i < 0 || s.locations[i].Replica.fails() || s.locations[i].Replica.Verdict().Symptom == Slow {
		return -1
	}
	load := float64(s.candidates[i].Load-sessionSlack) / s.candidates[i].Weight
	if slices.ContainsFunc(s.candidates, func(other Candidate) bool { return load > 2*relativeLoad(&other) }) {
		return -1
	}
	return i
}

// apply takes another router's move if it is the latest, so that all routers agree.
func (t *sessionTable) apply(move SessionMove) {
	if last, known := t.get(move.Key); !known || last.moved < move.Moved {
		t.put(move.Key, sessionEntry{move.To, move.Moved}, max(move.Moved, move.Used))
	}
}

// keepSession notes a use of a session, and tells the other routers if it has moved. The caller holds the lock.
func (r *Router) keepSession(session uint64, at *location, now time.Time) {
	if session == 0 {
		return
	}
	entry, _ := r.sessions.get(session)
	if rank := at.rankID(); entry.rank != rank {
		entry = sessionEntry{rank, max(now.UnixNano(), entry.moved+1)}
		addToOutbox(&r.outbox, &r.outbox.delta.Sessions, entry.move(session, entry.moved))
	}
	r.sessions.put(session, entry, now.UnixNano())
}

func (e sessionEntry) move(session uint64, used int64) SessionMove {
	return SessionMove{session, e.rank, e.moved, used}
}
