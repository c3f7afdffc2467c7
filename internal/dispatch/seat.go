package dispatch

import (
	"slices"
	"time"

	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/routing"
)

// maxStarting bounds the requests of a target that each newcomer is compared with.
const maxStarting = 8

// seat is a request's share of a replica, from its placement until it is released.
type seat struct {
	replica *fleet.Replica // nil for no seat
	facts   *fleet.Facts
	policy  string

	// Set if caches count.
	target *target
	survey *survey // until the request has started
	ticket routing.Ticket
	match  match
	tokens int
	cached int
	// For an exact match: the trust behind it, the prompt's length if all of it was read, and the index's evictions so far.
	trust   *Trust
	evicted int64
	counted int
}

// seat counts a request against the winning offer at once, so that the next sees it. The caller holds d.mu.
func (d *Dispatcher) seat(survey *survey, winner int, policy string, now time.Time) seat {
	o, candidate := d.offers[winner], d.candidates[winner]
	s := seat{replica: o.Replica, facts: o.Facts, survey: survey, policy: policy, target: o.target, match: o.match, cached: candidate.Cached}
	o.Acquire()
	t := o.target
	if t == nil {
		return s
	}
	s.tokens, s.ticket = survey.tokens, t.backlog.Add(now, candidate.Uncached)
	t.load++
	t.active += s.tokens
	if len(t.starting) == maxStarting {
		t.starting = slices.Delete(t.starting, 0, 1)
	}
	t.starting = append(t.starting, survey)
	if o.match.chain != byText {
		s.trust, s.evicted = survey.quotes[o.ID].trust, t.index.Stats().Removed
		if r := survey.readings[survey.chains[o.match.chain].reading]; r.whole {
			s.counted = r.count
		}
	}
	return s
}

// announce tells the target's memories, and other routers', of a prompt that is about to be sent.
func (d *Dispatcher) announce(s *seat, now time.Time) {
	survey := s.survey
	if survey == nil {
		return
	}
	s.target.placements.Load().Remember(survey.sketch.Chain)
	d.outbox.postPrompt(s.target.place(), survey.sketch.Chain)
	if s.match.chain != byText {
		s.target.index.Expect(survey.chains[s.match.chain].keys, now)
	}
}

// started takes a request out of those that its target is starting on. The caller holds d.mu.
func (s *seat) started() {
	if s.survey != nil {
		if i := slices.Index(s.target.starting, s.survey); i >= 0 {
			s.target.starting = slices.Delete(s.target.starting, i, i+1)
		}
		s.survey = nil
	}
}

func (d *Dispatcher) firstToken(s *seat, now time.Time) {
	if s.target != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		s.target.backlog.FirstToken(now, s.ticket)
	}
}

// vacate ends a seat, and hands its room on. The caller holds d.mu.
func (d *Dispatcher) vacate(s *seat, now time.Time) {
	if t := s.target; t != nil {
		s.started()
		t.backlog.End(now, s.ticket)
		t.load--
		t.active -= s.tokens
	}
	replica := s.replica
	*s = seat{}
	replica.Release()
	d.handOn(replica, now)
}
