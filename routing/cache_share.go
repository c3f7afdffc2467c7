package routing

import (
	"slices"

	"github.com/warmgate/warmgate/routing/tenant"
)

// This file shares the caches between tenants while sessions are held. A tenant's part of
// them is judged by its running turns. The caller holds the lock throughout.

// runningTurns has an entry for each tenant whose turns run or wait.
func (a *admission) runningTurns() map[string]int {
	running := map[string]int{}
	for t := range a.turns {
		n := running[t.tenant]
		if t.admitted {
			n++
		}
		running[t.tenant] = n
	}
	return running
}

// owedRoom reports whether a turn's tenant has so little of the caches that the turn may evict
// another's session. That takes less than half of its share, so that equals do not evict one another.
func (a *admission) owedRoom(t *turn, roster *tenant.Roster) bool {
	if !roster.Several {
		return false
	}
	running, own := a.runningTurns(), roster.For(t.tenant)
	turns, weights := 0, 0.0
	for name, n := range running {
		switch rules := roster.For(name); {
		case rules.Priority == own.Priority:
			weights += rules.Weight
			turns += n
		case rules.Priority < own.Priority:
			turns += n
		}
	}
	return 2*float64(running[t.tenant]+1) <= float64(turns)*own.Weight/weights
}

// heldInTurn returns the held requests by priority, then by how little of the caches their tenants have, then by age.
func (a *admission) heldInTurn(roster *tenant.Roster) []*waiter {
	held := slices.AppendSeq(make([]*waiter, 0, a.held.Len()), a.held.all())
	if !roster.Several {
		return held
	}
	shares := map[string]*share{}
	for name, n := range a.runningTurns() {
		rules := roster.For(name)
		shares[name] = &share{priority: rules.Priority, service: float64(n) / rules.Weight}
	}
	slices.SortStableFunc(held, func(x, y *waiter) int {
		return compareShares(shares[x.lease.turn.tenant], shares[y.lease.turn.tenant])
	})
	return held
}
