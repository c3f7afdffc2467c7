package routing

import (
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A decision keeps the winner and its closest rivals, and the last attempts.
const (
	maxCandidates = 6 // for a pair, half in each role
	maxAttempts   = 4
)

// maxRefusals bounds the decisions about requests that were refused before they could be placed.
const maxRefusals = 256

// decisionLog keeps what was decided for the latest requests. It holds no prompt
// text. It is guarded by the router's lock, which each request takes anyway.
type decisionLog struct {
	// Anyone can send requests that are refused at the door, so they have a ring of their own and displace no others.
	admitted, refused decisionRing
	// avoided is the present list, which each decision keeps as it was then.
	avoided []Avoidance
}

type decisionRing struct {
	entries []decision
	last    decisionRef
}

// decisionRef names a decision for as long as its ring holds it. Zero names none.
type decisionRef uint64

type decision struct {
	ref       decisionRef
	id, route string
	tenant    string
	clientID  uint64 // a hash
	arrived   time.Time
	record    Record
	ended     bool
	held      bool
	avoided   []Avoidance

	tokens, offered int
	needed          int                            // the tokens of room for which it was held, or 0
	candidates      [maxCandidates]loggedCandidate // of the last attempt, each winner before its rivals
	numCandidates   int
	attempts        [maxAttempts]loggedAttempt
	numAttempts     int
	newAttempt      bool // the next choice replaces the candidates
}

// loggedCandidate has narrow fields, since the log holds tens of thousands.
type loggedCandidate struct {
	replica, fallback                           string
	role                                        Role
	cost, weight                                float32
	cached, uncached, hot, queued, load, active int32
	lowerTier                                   int32 // of cached
	rank                                        int16 // -1 if the replica has only one
	matched, exact                              bool
}

type loggedAttempt struct {
	replica, prefill, policy, cause string
	at                              time.Duration
}

func newDecisionLog(size int) (log decisionLog) {
	log.admitted.entries = make([]decision, size)
	log.refused.entries = make([]decision, min(size, maxRefusals))
	return log
}

// get returns nil for a decision that the ring no longer holds.
func (ring *decisionRing) get(ref decisionRef) *decision {
	if ref == 0 {
		return nil
	}
	if d := &ring.entries[uint64(ref)%uint64(len(ring.entries))]; d.ref == ref {
		return d
	}
	return nil
}

// add returns 0 for a request that is not logged.
func (ring *decisionRing) add(request *Request) decisionRef {
	if len(ring.entries) == 0 || request.Pin != nil || request.Continues != nil {
		return 0
	}
	ring.last++
	// The arrays are left as they are, since their counts say what is in use.
	d := &ring.entries[uint64(ring.last)%uint64(len(ring.entries))]
	d.ref = ring.last
	d.id, d.route = request.ID, request.Route
	d.tenant = request.Tenant
	d.clientID = xxhash.Sum64String(request.ClientID)
	d.arrived = request.Arrived
	d.record = request.Record
	d.ended = false
	d.avoided = nil
	d.held, d.needed = false, 0
	d.tokens, d.offered, d.numCandidates, d.numAttempts = 0, 0, 0, 0
	return d.ref
}

func (log *decisionLog) close(request *Request) {
	d := log.admitted.get(request.decision)
	if request.decision == 0 {
		d = log.refused.get(log.refused.add(request))
	}
	if d != nil {
		d.record = request.Record
		d.ended, d.held = true, false
	}
}

// beginAttempt starts a request's decision, or starts it again if the request has waited for longer than the ring kept it.
func (log *decisionLog) beginAttempt(request *Request) {
	if log.admitted.get(request.decision) == nil {
		request.decision = log.admitted.add(request)
	}
	if d := log.admitted.get(request.decision); d != nil {
		d.newAttempt = true
		d.avoided = log.avoided
	}
}

func (log *decisionLog) placed(request *Request, p placement, now time.Time) {
	d := log.admitted.get(request.decision)
	if d == nil {
		return
	}
	a := loggedAttempt{replica: p.target.Replica.Name, policy: p.target.policy, at: now.Sub(d.arrived)}
	d.held = false
	d.tokens = p.target.tokens
	if p.prefill != nil {
		a.prefill, a.policy = p.prefill.Replica.Name, p.prefill.policy
		d.tokens = max(d.tokens, p.prefill.tokens)
	}
	d.attempts[d.numAttempts%maxAttempts] = a
	d.numAttempts++
}

// held notes the room that a request waits for.
func (log *decisionLog) held(request *Request, t *turn) {
	if d := log.admitted.get(request.decision); d != nil {
		d.held = true
		d.tokens, d.needed = t.Tokens, max(d.needed, t.need)
	}
}

// moved lets a request that is still running be explained with its moves.
func (log *decisionLog) moved(request *Request) {
	if d := log.admitted.get(request.decision); d != nil {
		d.record.Moves = request.Record.Moves // Its elements never change.
	}
}

func (log *decisionLog) failed(request *Request, cause string) {
	if d := log.admitted.get(request.decision); d != nil && d.numAttempts > 0 {
		d.attempts[(d.numAttempts-1)%maxAttempts].cause = cause
	}
}

// chose logs a winner, and after it the cheapest of the other candidates in order.
func (log *decisionLog) chose(request *Request, how selection, s *scratch, winner int) {
	d := log.admitted.get(request.decision)
	if d == nil {
		return
	}
	if d.newAttempt {
		d.newAttempt = false
		d.numCandidates, d.offered = 0, 0
	}
	room := maxCandidates - 1
	if how.role != Converged {
		room = maxCandidates/2 - 1
	}
	costOf := func(i int) float32 {
		if how.prompt == nil || how.byLoad {
			return float32(relativeLoad(&s.candidates[i]))
		}
		return float32(Cost(s.candidates[i]))
	}
	d.candidates[d.numCandidates] = s.logged(winner, costOf(winner), how.prompt)
	rivals := d.candidates[d.numCandidates+1:][:0]
	for i := range s.candidates {
		cost, position := costOf(i), len(rivals)
		for position > 0 && cost < rivals[position-1].cost {
			position--
		}
		if i != winner && position < room {
			rivals = slices.Insert(rivals[:min(len(rivals), room-1)], position, s.logged(i, cost, how.prompt))
		}
	}
	d.numCandidates += 1 + len(rivals)
	d.offered += len(s.candidates)
}

func (s *scratch) logged(i int, cost float32, p *promptKeys) loggedCandidate {
	at, c := &s.locations[i], &s.candidates[i]
	logged := loggedCandidate{
		replica: at.Replica.Name, role: at.Replica.Role, fallback: at.match.fallback, cost: cost, weight: float32(c.Weight), rank: -1,
		cached: int32(c.Cached), uncached: int32(c.Uncached), hot: int32(c.Hot),
		queued: int32(c.Queued), load: int32(c.Load), active: int32(c.Active),
		matched: at.rank != nil, exact: at.rank != nil && at.match.exact(),
	}
	if below := at.match.below.Sum(); below > 0 {
		logged.cached, logged.lowerTier = int32(p.foundTokens(at.match)), int32(below)
	}
	if at.rank != nil && len(at.rank.cache.ranks) > 1 {
		logged.rank = int16(at.rank.number)
	}
	return logged
}
