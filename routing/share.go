package routing

import (
	"cmp"
	"slices"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/tenant"
)

const (
	// outputWork is the work of an output token, in tokens of prefill (arXiv 2401.00588).
	outputWork = 2
	// usualOutput is expected of a tenant's answers until some have ended.
	usualOutput = 256
	// maxLead bounds the work that a tenant owes for replicas which those ahead of it could not use.
	maxLead = 1 << 18
	// maxIdleShares bounds the tenants that a queue remembers although they have no request in it.
	maxIdleShares = 1 << 14
)

// share is one tenant's part of a queue. It is guarded by the router's lock.
type share struct {
	queue    *queue
	priority tenant.Priority
	weight   float64
	// service is the work that engines have done for the tenant, over its weight. The lowest goes next.
	service float64
	output  float64 // tokens in one of its recent answers

	waiters   waitList
	bytes     int // of their bodies
	patient   int
	preferred map[*Replica]waitingWork
}

// charge is the work that a running request is expected to take. Its end puts that right.
type charge struct {
	share            *share // nil if nobody was waiting when it was placed
	uncached, output float64
}

func (c charge) work() float64 { return c.uncached + outputWork*c.output }

func compareShares(a, b *share) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.service, b.service))
}

// shareOf returns a tenant's share. One with no waiting request is first raised to the service of
// those that wait, so that it goes next but has saved nothing up.
func (q *queue) shareOf(name string, roster *tenant.Roster) *share {
	s := q.shares[name]
	if s == nil {
		if len(q.shares)-len(q.order) >= maxIdleShares {
			q.forgetIdleShares()
		}
		rules := roster.For(name)
		s = &share{queue: q, priority: rules.Priority, weight: rules.Weight, output: usualOutput}
		q.shares[name] = s
	}
	if s.waiters.Len() == 0 {
		least := q.lastService[s.priority-tenant.Low]
		if peers := q.withPriority(s.priority); len(peers) > 0 {
			least = min(least, peers[0].service)
		}
		s.service = max(s.service, least)
	}
	return s
}

func (q *queue) forgetIdleShares() {
	for name, s := range q.shares {
		if s.waiters.Len() == 0 {
			delete(q.shares, name)
		}
	}
}

// withPriority returns the order from the first share that has that priority on, or nil if none has.
func (q *queue) withPriority(priority tenant.Priority) []*share {
	i, found := slices.BinarySearchFunc(q.order, priority, func(s *share, p tenant.Priority) int { return cmp.Compare(p, s.priority) })
	if !found {
		return nil
	}
	return q.order[i:]
}

// join puts the share in its queue's order, behind its equals.
func (s *share) join() {
	i, _ := slices.BinarySearchFunc(s.queue.order, s, func(other, s *share) int { return cmp.Or(compareShares(other, s), -1) })
	s.queue.order = slices.Insert(s.queue.order, i, s)
}

func (s *share) leave() {
	q := s.queue
	i, _ := slices.BinarySearchFunc(q.order, s, compareShares)
	i += slices.Index(q.order[i:], s)
	q.order = slices.Delete(q.order, i, i+1)
}

func (s *share) addWork(work float64) {
	waits := s.waiters.Len() > 0
	if waits {
		s.leave()
	}
	s.service += work / s.weight
	if waits {
		s.join()
	}
}

// chargeTurn counts a request that has just been placed against its tenant, if others are waiting. The caller holds the lock.
func (r *Router) chargeTurn(l *Lease, p placement) {
	roster := &r.settings.Load().Tenants
	if !roster.Several || len(r.queues) == 0 || l.charge.share != nil || l.request.Continues != nil || !p.target.usesModel {
		return
	}
	q := r.queues[r.queueName(l)]
	if q == nil {
		return
	}
	s := q.shareOf(l.request.Tenant, roster)
	if !q.oldestIsDue() {
		q.lastService[s.priority-tenant.Low] = s.service
		least := s.service - maxLead/s.weight
		for _, other := range q.withPriority(s.priority) {
			if other.priority != s.priority || other.service >= least {
				break
			}
			other.service = least
		}
	}
	q.turns++
	l.charge = charge{share: s, uncached: float64(cmp.Or(p.prefill, p.target).uncached)}
	if l.request.API != inference.Other {
		l.charge.output = min(s.output, float64(cmp.Or(l.request.MaxTokens, maxLead))) * float64(p.target.sequences)
	}
	s.addWork(l.charge.work())
}

// settleCharge replaces the expected work of a request that has ended with what it took. The caller holds the lock.
func (l *Lease) settleCharge() {
	expected, tokens := l.charge, l.request.Record.Tokens
	l.charge = charge{}
	if expected.share == nil {
		return
	}
	s, actual := expected.share, charge{uncached: min(expected.uncached, float64(tokens.Prompt)), output: float64(tokens.Completion)}
	if tokens.HasCached {
		actual.uncached = float64(max(tokens.Prompt-tokens.Cached, 0))
	}
	if tokens.Completion > 0 {
		s.output += (actual.output/float64(max(l.request.Sequences, 1)) - s.output) / 8
	}
	s.addWork(actual.work() - expected.work())
}

// applyRules follows a change of the settings. Service is counted anew, since it is in terms of the old weights.
func (q *queue) applyRules(roster *tenant.Roster) {
	q.forgetIdleShares()
	clear(q.lastService[:])
	for name, s := range q.shares {
		rules := roster.For(name)
		s.priority, s.weight, s.service = rules.Priority, rules.Weight, 0
	}
	slices.SortStableFunc(q.order, compareShares)
}
