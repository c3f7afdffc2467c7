package cluster_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/app"
	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func key(b byte) []byte { return bytes.Repeat([]byte{b}, 32) }

// routers is a cluster whose network a test can cut.
type routers struct {
	t       *testing.T
	config  config.Config
	engines []*sim.Engine
	all     []*router
	cut     sync.Map // cluster addresses
}

type router struct {
	*kit.Router
	address string
}

// newRouters starts engines, and no router yet.
func newRouters(t *testing.T, routing string, engines int, engine sim.Config) *routers {
	t.Parallel()
	c := &routers{t: t}
	var urls []string
	for i := range engines {
		c.engines = append(c.engines, kit.Sim(t, engine))
		urls = append(urls, c.engines[i].URL())
	}
	c.config = kit.ExactConfig(t, urls...)
	c.config.Routing, c.config.HealthInterval = routing, config.Default().HealthInterval
	c.config.ClusterListen, c.config.ClusterKeys = "127.0.0.1:0", [][]byte{key(1)}
	return c
}

// start adds n routers that join the first, and waits until each has a report from every other.
func (c *routers) start(n int) *routers {
	c.t.Helper()
	for range n {
		cfg := c.config
		if len(c.all) > 0 {
			cfg.Join = []string{c.all[0].address}
		}
		c.all = append(c.all, c.startOne(cfg))
	}
	c.waitInSync()
	return c
}

func (c *routers) startOne(cfg config.Config) *router {
	c.t.Helper()
	var own sync.Map // Its address is known only once it has started.
	r := &router{Router: kit.StartReady(c.t, cfg, func(o *app.Options) {
		o.ReachPeer = func(to string) bool {
			from, _ := own.Load("address")
			_, fromCut := c.cut.Load(from)
			_, toCut := c.cut.Load(to)
			return fromCut == toCut
		}
	})}
	r.address = r.Status().Cluster.Members[0].Address
	own.Store("address", r.address)
	if cfg.Routing == "exact" {
		r.WaitExact()
	}
	kit.Eventually(c.t, "the caches' shapes are known", func() bool {
		return cfg.Routing != "prefix" || !slices.ContainsFunc(r.Status().Replicas, func(r admin.Replica) bool { return r.Cache == nil || r.Cache.Ranks == 0 })
	})
	return r
}

func (c *routers) waitInSync() {
	c.t.Helper()
	for _, r := range c.all {
		kit.Eventually(c.t, "a router is in sync with all others", func() bool {
			members := r.Status().Cluster.Members
			inSync := slices.DeleteFunc(members, func(m cluster.Member) bool { return !m.InSync })
			return len(inSync) == len(c.all)
		})
	}
}

func (r *router) count(state string) int {
	return len(slices.DeleteFunc(r.Status().Cluster.Members, func(m cluster.Member) bool { return m.State != state }))
}

func (c *routers) waitCount(r *router, state string, n int) {
	c.t.Helper()
	kit.Eventually(c.t, fmt.Sprintf("%d members are %s", n, state), func() bool { return r.count(state) == n })
}

func (c *routers) cutOff(r *router) { c.cut.Store(r.address, true) }

func (c *routers) heal() {
	c.t.Helper()
	c.cut.Clear()
	c.waitInSync()
}

// stop takes a router out. If it was cut off first, the others see it die.
func (c *routers) stop(r *router) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = r.Stop(ctx) // Cutting what it has open is the point.
	c.all = slices.DeleteFunc(c.all, func(other *router) bool { return other == r })
}

// flush returns once all that from has done so far has reached the given routers: reports are in order.
func (c *routers) flush(from *router, to ...*router) {
	c.t.Helper()
	const ticksAndMore = 3
	for _, r := range to {
		name := from.Status().Cluster.Members[0].Name
		heard := func() (at int64) {
			for _, m := range r.Status().Cluster.Members {
				if m.Name == name && m.Heard != nil {
					at = m.Heard.UnixNano()
				}
			}
			return at
		}
		for range ticksAndMore {
			last := heard()
			kit.Eventually(c.t, "another report comes", func() bool { return heard() > last })
		}
	}
}

// chat is a conversation that grows.
type chat struct {
	messages []map[string]string
	random   *rand.Rand
}

func newChats(n int, seed uint64) (chats []*chat) {
	for i := range n {
		chats = append(chats, &chat{random: rand.New(rand.NewPCG(seed, uint64(i)))})
	}
	return chats
}

type served struct {
	replica             string
	predicted, reported int
}

func (c *chat) turn(t *testing.T, r *router) served {
	t.Helper()
	var question []byte
	for range 200 {
		question = fmt.Appendf(question, "w%d ", c.random.IntN(1000))
	}
	c.messages = append(c.messages, map[string]string{"role": "user", "content": string(question)})
	body, _ := json.Marshal(map[string]any{"model": sim.DefaultModel, "max_tokens": 2, "messages": c.messages})
	reply := r.Post(kit.ChatPath, string(body)).OK(t)
	c.messages = append(c.messages, map[string]string{"role": "assistant", "content": gjson.Get(reply.Body, "choices.0.message.content").Str})
	predicted, _ := strconv.Atoi(reply.Header.Get("X-Warmgate-Cached-Tokens"))
	return served{reply.Replica(), predicted, int(gjson.Get(reply.Body, "usage.prompt_tokens_details.cached_tokens").Int())}
}

// turns gives each chat a turn on r, last first, so that taking replicas in turn would not find their caches.
func turns(t *testing.T, r *router, chats []*chat) (all []served) {
	t.Helper()
	slices.Reverse(chats)
	for _, c := range chats {
		all = append(all, c.turn(t, r))
	}
	return all
}

func allHit(t *testing.T, what string, all []served) {
	t.Helper()
	for i, s := range all {
		if s.predicted == 0 || s.reported == 0 {
			t.Errorf("%s: chat %d: %+v, want a hit that was predicted", what, i, s)
		}
	}
}
