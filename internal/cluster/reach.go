package cluster

import (
	"time"

	"github.com/warmgate/warmgate/routing/tenant"
)

const (
	// quietAfter is two missed heartbeats. It is shorter than peerTimeout, since until then each
	// side of a partition can take all that is free of a tenant's limits.
	quietAfter = 2*heartbeatInterval + 4*reportInterval
	// missingFor is how long a share of each limit is left to a router that has vanished. Its host may be gone for good.
	missingFor = 10 * time.Minute
)

// reach counts the peers that are heard, and those that may be serving unheard. The caller holds n.mu.
func (n *Node) reach(now time.Time) (r tenant.Reach) {
	miss := func(lastReport time.Time) {
		if silence := now.Sub(lastReport); silence < missingFor {
			r.Missing++
			r.Silence = max(r.Silence, silence)
		}
	}
	for _, p := range n.peers {
		switch {
		case p.state.Leaving || p.lastReport.IsZero():
		case now.Sub(p.lastReport) < quietAfter:
			r.Heard++
		default:
			miss(p.lastReport)
		}
	}
	for _, l := range n.lost {
		if !l.dead {
			miss(l.lastReport)
		}
	}
	// A router that has joined since is taken for a missing one's replacement.
	for _, p := range n.peers {
		if r.Missing > 0 && p.alive(now) && now.Sub(p.joinedAt) < r.Silence {
			r.Missing--
		}
	}
	return r
}
