package cluster_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/routing/tenant"
)

var minutes = flag.Bool("minutes", false, "run TestTPMHoldsForMinutes, which takes six")

const tpm = 100_000

func limitedRouters(t *testing.T, rules tenant.Rules) *routers {
	c := newRouters(t, "prefix", 2, sim.Config{Instant: true})
	c.config.TenantHeader, c.config.Tenants = "X-Tenant", map[string]tenant.Rules{tenant.Default: rules}
	return c.start(3)
}

// ask returns the tokens that a request of seeded size used, or 0 if it was refused.
func ask(t *testing.T, r *router, name string, random *rand.Rand) int {
	text := strings.Repeat("word ", 20+random.IntN(200))
	body := fmt.Sprintf(`{"max_tokens":%d,"messages":[{"role":"user","content":%q}]}`, 10+random.IntN(100), text)
	reply := r.Post(kit.ChatPath, body, "X-Tenant: "+name)
	if reply.Status != http.StatusOK && reply.Status != http.StatusTooManyRequests {
		t.Errorf("got %d %s", reply.Status, reply.Body)
	}
	return int(gjson.Get(reply.Body, "usage.total_tokens").Int())
}

// exhaust has eight clients of each router send requests until each is refused, and returns the tokens that each router served.
func exhaust(t *testing.T, name string, all ...*router) (served []int) {
	var clients sync.WaitGroup
	var mu sync.Mutex
	served = make([]int, len(all))
	for i := range 8 * len(all) {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(i)))
			for tokens, sent := 1, 0; tokens > 0 && sent < 1000; sent++ {
				tokens = ask(t, all[i%len(all)], name, random)
				mu.Lock()
				served[i%len(all)] += tokens
				mu.Unlock()
			}
		})
	}
	clients.Wait()
	return served
}

func near(t *testing.T, what string, want int, parts ...int) {
	t.Helper()
	got := 0
	for _, part := range parts {
		got += part
	}
	t.Logf("%s: %d tokens, %.3f of %d", what, got, float64(got)/float64(want), want)
	if got < want-tpm/10 || got > want+tpm/10 {
		t.Errorf("%s: %d tokens, want %d within a tenth of the limit", what, got, want)
	}
}

func TestTPMHoldsAcrossRoutersAndARestart(t *testing.T) {
	c := limitedRouters(t, tenant.Rules{TPM: tpm})
	near(t, "a burst on three routers", tpm, exhaust(t, "spread", c.all...)...)
	near(t, "a burst on one", tpm, exhaust(t, "sticky", c.all[2])...)

	c.flush(c.all[2], c.all[0])
	c.stop(c.all[2])
	c.start(1)
	if again := exhaust(t, "sticky", c.all[2])[0]; again > tpm/10 {
		t.Errorf("a restarted router served %d more tokens", again)
	}
	near(t, "a new tenant after the restart", tpm, exhaust(t, "new", c.all...)...)
}

func TestEachSideOfAPartitionKeepsToItsShare(t *testing.T) {
	c := limitedRouters(t, tenant.Rules{TPM: tpm})
	c.cutOff(c.all[2])
	c.waitCount(c.all[2], cluster.Alive, 1)
	c.waitCount(c.all[0], cluster.Alive, 2)
	served := exhaust(t, "a", c.all...)
	near(t, "the larger side", 2*tpm/3, served[:2]...)
	near(t, "the router that is cut off", tpm/3, served[2])
	near(t, "both sides", tpm, served...)
	alone := exhaust(t, "b", c.all[2])[0]

	c.heal()
	c.flush(c.all[2], c.all[:2]...)
	near(t, "before and after healing", tpm, append(exhaust(t, "b", c.all...), alone)...)
}

func TestMaxInFlightCountsEveryRoutersRequests(t *testing.T) {
	c := limitedRouters(t, tenant.Rules{MaxInFlight: 2})
	for i := range 9 { // A peer's count lags, which must not refuse a client that never has two requests open.
		c.all[i%3].Post(kit.ChatPath, kit.Chat).OK(t)
	}
	for _, engine := range c.engines {
		engine.SetFaults(sim.Faults{Stall: true})
	}
	release := c.hold(c.all[0], 2)
	kit.Eventually(t, "both are open", func() bool { return c.all[1].Replica("a").PeerInFlight+c.all[1].Replica("b").PeerInFlight == 2 })
	c.flush(c.all[0], c.all[1])
	c.all[1].Post(kit.ChatPath, kit.Chat).Refused(t, http.StatusTooManyRequests, "max_in_flight_exceeded")
	release()
	for _, engine := range c.engines {
		engine.SetFaults(sim.Faults{})
	}
	kit.Eventually(t, "there is room again", func() bool { return c.all[1].Post(kit.ChatPath, kit.Chat).Status == http.StatusOK })
}

func TestStoredResponseKeepsItsTenantOnEveryRouter(t *testing.T) {
	c := limitedRouters(t, tenant.Rules{})
	path := "/v1/responses/" + gjson.Get(c.all[0].Post("/v1/responses", `{"input":"Hi"}`, "X-Tenant: a").OK(t).Body, "id").Str
	c.all[1].Get(path, "X-Tenant: a").OK(t)
	c.all[1].Get(path, "X-Tenant: b").Refused(t, http.StatusNotFound, "response_not_found")
	c.all[2].Get(path).Refused(t, http.StatusNotFound, "response_not_found")
}

// One tenant offers several times its limit, at a steady rate and evenly to the routers.
// One router is cut off in the middle of the second minute, and is back two minutes later.
func TestTPMHoldsForMinutes(t *testing.T) {
	if !*minutes {
		t.Skip("it runs with -minutes")
	}
	const seconds = 360
	c := limitedRouters(t, tenant.Rules{TPM: tpm})
	defer time.AfterFunc(90*time.Second, func() { c.cutOff(c.all[2]) }).Stop()
	defer time.AfterFunc(210*time.Second, c.cut.Clear).Stop()
	var clients sync.WaitGroup
	var mu sync.Mutex
	var served [seconds]int
	began, tick := time.Now(), time.Tick(30*time.Millisecond)
	for i := 0; ; i++ {
		second := int((<-tick).Sub(began) / time.Second)
		if second >= seconds {
			break
		}
		clients.Go(func() {
			tokens := ask(t, c.all[i%3], "a", rand.New(rand.NewPCG(2, uint64(i))))
			mu.Lock()
			defer mu.Unlock()
			served[second] += tokens
		})
	}
	clients.Wait()
	least, most := 2*tpm, 0
	for from := range seconds - 59 {
		sum := 0
		for _, tokens := range served[from : from+60] {
			sum += tokens
		}
		least, most = min(least, sum), max(most, sum)
		if from%60 == 0 {
			near(t, fmt.Sprint("minute ", 1+from/60), tpm, sum)
		}
	}
	near(t, "the busiest 60 s", tpm, most)
	t.Logf("the quietest 60 s: %d tokens", least)
}
