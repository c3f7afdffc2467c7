package cluster_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

var tensorRT = sim.Config{Engine: "trtllm", Events: true}

func (r *router) reading() int { return r.Status().Cluster.Members[0].Reading }

func (c *routers) waitOneReaderEach() {
	c.t.Helper()
	for _, r := range c.all {
		c.flush(r, slices.DeleteFunc(slices.Clone(c.all), func(other *router) bool { return other == r })...)
	}
	kit.Eventually(c.t, "each engine has one reader", func() bool {
		readers := 0
		for _, r := range c.all {
			readers += r.reading()
		}
		return readers == len(c.engines)
	})
}

// stored returns the blocks that r's events have shown, less those that the engines have stored.
func (c *routers) stored(r *router) (surplus int64) {
	for i, replica := range r.Status().Replicas {
		ever, _ := c.engines[i].CacheBlocks()
		surplus += replica.Cache.StoredBlocks - int64(ever)
	}
	return surplus
}

// exactTurns has each router in turn serve the chats, and expects it to predict every hit.
func (c *routers) exactTurns(what string, chats []*chat) {
	c.t.Helper()
	for _, r := range c.all {
		before := map[*router]int64{}
		for _, other := range c.all {
			before[other] = c.stored(other)
		}
		fresh := len(chats[0].messages) == 0
		all := turns(c.t, r, chats)
		if !fresh {
			allHit(c.t, what, all)
		}
		for _, other := range c.all {
			kit.Eventually(c.t, what+": every router learns of every block", func() bool { return c.stored(other) >= before[other] })
			kit.Eventually(c.t, what+": no load is left to outweigh a hit", func() bool {
				return !slices.ContainsFunc(other.Status().Replicas, func(r admin.Replica) bool { return r.PeerInFlight > 0 })
			})
		}
	}
}

func (c *routers) gaps() (gaps float64) {
	for _, r := range c.all {
		gaps += r.Metric("warmgate_event_gaps_total")
	}
	return gaps
}

func TestOneRouterReadsTensorRTAndAnotherTakesOver(t *testing.T) {
	c := newRouters(t, "exact", 3, tensorRT).start(3)
	c.waitOneReaderEach()
	chats := newChats(5, 1)
	c.exactTurns("with three", chats)
	busiest := func() *router {
		return slices.MaxFunc(c.all, func(a, b *router) int { return a.reading() - b.reading() })
	}

	c.stop(busiest())
	c.waitOneReaderEach()
	c.exactTurns("after one left", chats)

	dead := busiest()
	c.cutOff(dead)
	c.stop(dead)
	c.waitOneReaderEach()
	c.exactTurns("after one died", chats)
	kit.Equal(t, "gaps", c.gaps(), 0)
}

func TestSmallerSideOfAPartitionLeavesTheEventsAlone(t *testing.T) {
	c := newRouters(t, "exact", 1, tensorRT).start(3)
	inside, outside := c.all[0], c.all[2]
	c.cutOff(outside)
	seed := uint64(0)
	kit.Eventually(t, "the router that is cut off stops reading", func() bool {
		seed++
		turns(t, inside, newChats(1, seed))
		return strings.Contains(outside.Replica("a").Cache.Reason, "cut off")
	})
	outside.Post(kit.ChatPath, kit.Chat).OK(t)
	kit.Eventually(t, "it reads nothing", func() bool { return outside.reading() == 0 })
	kit.Equal(t, "alive inside", inside.count(cluster.Alive), 2)

	c.heal()
	c.waitOneReaderEach()
	for _, r := range c.all {
		r.WaitExact()
	}
	c.waitOneReaderEach()
	c.exactTurns("after it healed", newChats(3, 0))
}

func TestNewcomerWarmsUpFromReplay(t *testing.T) {
	c := newRouters(t, "exact", 3, sim.Config{Events: true}).start(1)
	chats := newChats(8, 1)
	turns(t, c.all[0], chats)
	allHit(t, "on a newcomer", turns(t, c.start(1).all[1], chats))
}
