package cluster_test

import (
	"context"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// hold opens n requests through r that stay until release is called.
func (c *routers) hold(r *router, n int) (release func()) {
	ctx, release := context.WithCancel(c.t.Context())
	for range n {
		r.Go(ctx, kit.ChatPath, kit.ChatStream)
	}
	return release
}

func (c *routers) waitPeerLoad(r *router, replica string, n int) {
	c.t.Helper()
	kit.Eventually(c.t, "the peers' load shows", func() bool { return r.Replica(replica).PeerInFlight == n })
}

func TestPeersLoadCountsUntilThePeerDies(t *testing.T) {
	for _, routing := range []string{"least-load", "prefix"} {
		t.Run(routing, func(t *testing.T) {
			c := newRouters(t, routing, 2, sim.Config{}).start(2)
			busy, other := c.all[0], c.all[1]
			c.engines[0].SetFaults(sim.Faults{Stall: true})
			kit.Must(t, drain(t, busy, "b", true))
			c.hold(busy, 3)
			c.waitPeerLoad(other, "a", 3)
			kit.Must(t, drain(t, busy, "b", false))
			c.waitInSync()
			c.flush(busy, other)
			for _, s := range turns(t, other, newChats(4, 1)) {
				kit.Equal(t, "replica", s.replica, "b")
			}

			c.cutOff(busy)
			c.waitPeerLoad(other, "a", 0)
			kit.Equal(t, "still its own", busy.Replica("a").InFlight, 3)
			c.heal()
			c.waitPeerLoad(other, "a", 3)
			c.cutOff(busy)
			c.stop(busy)
			c.waitCount(other, cluster.Lost, 1)
			c.waitPeerLoad(other, "a", 0)
		})
	}
}

func TestLimitIsSharedAndNoRouterStarves(t *testing.T) {
	c := newRouters(t, "least-load", 1, sim.Config{})
	c.config.MaxInFlight, c.config.QueueTimeout = 4, time.Hour
	first, second := c.start(2).all[0], c.all[1]
	c.engines[0].SetFaults(sim.Faults{Stall: true})
	release := c.hold(first, 4)
	c.waitPeerLoad(second, "a", 4)

	c.hold(second, 5)
	kit.Eventually(t, "it takes its share and queues the rest", func() bool { return second.Replica("a").InFlight == 2 && second.Status().Queued == 3 })
	release()
	kit.Eventually(t, "it takes the room that its peer left", func() bool { return second.Replica("a").InFlight == 4 && second.Status().Queued == 1 })
}
