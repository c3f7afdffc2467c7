package routing

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/tenant"
)

// counter is a router whose requests end only when the test says so. A tenant is named by a letter.
type counter struct {
	*Router
	t        *testing.T
	replicas []*Replica
	placed   chan *Lease
	refused  chan string // the tenant and the error's code
}

func newCounter(t *testing.T, replicas int, settings Settings) *counter {
	settings.Tenants.Several = true
	settings.QueueSize, settings.QueueTimeout = cmp.Or(settings.QueueSize, 4096), cmp.Or(settings.QueueTimeout, time.Hour)
	c := &counter{Router: New(Options{Settings: settings}), t: t, placed: make(chan *Lease, 4096), refused: make(chan string, 4096)}
	var endpoints []Endpoint
	for i := range replicas {
		c.replicas = append(c.replicas, c.NewReplica(fmt.Sprint(i), fmt.Sprint(i)))
		endpoints = append(endpoints, Endpoint{Replica: c.replicas[i], Models: []Model{{ID: "m"}, {ID: "lora", Adapter: true}}})
	}
	c.SetEndpoints(endpoints)
	return c
}

func oneSlot(rules map[string]tenant.Rules) Settings {
	return Settings{MaxInFlight: 1, Tenants: tenant.Roster{Rules: rules}}
}

// send makes a request for each letter, in order.
func (c *counter) send(tenants string, change ...func(*Request)) {
	for _, name := range tenants {
		request := &Request{Tenant: string(name), Model: "m", API: inference.Completions, Body: []byte(`{"prompt":"Hi"}`)}
		for _, f := range change {
			f(request)
		}
		go func() {
			lease, err := c.Pick(c.t.Context(), request)
			if refusal, ok := errors.AsType[*inference.Error](err); ok {
				c.refused <- request.Tenant + " " + refusal.Code
			} else if err == nil {
				lease.Target().Sent(time.Now())
				c.placed <- lease
			}
		}()
		synctest.Wait()
	}
}

func (c *counter) next() *Lease {
	c.t.Helper()
	synctest.Wait()
	select {
	case lease := <-c.placed:
		return lease
	default:
		c.t.Fatal("no request was placed")
		return nil
	}
}

func answered(prompt, cached, output int) Outcome {
	return Outcome{Status: http.StatusOK, Usage: inference.Usage{Prompt: prompt, Cached: cached, Completion: output, Reported: true, HasCached: true}}
}

// serve ends n requests one after another, and returns their tenants.
func (c *counter) serve(n int, outcomes map[string]Outcome) (order string) {
	c.t.Helper()
	for range n {
		lease := c.next()
		order += lease.request.Tenant
		lease.Done(cmp.Or(outcomes[lease.request.Tenant], answered(100, 0, 100)))
	}
	return order
}

func (c *counter) wantRefused(want ...string) {
	c.t.Helper()
	synctest.Wait()
	var got []string
	for len(c.refused) > 0 {
		got = append(got, <-c.refused)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		c.t.Fatalf("refused %q, want %q", got, want)
	}
}

func TestALightTenantGoesAheadOfAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter(t, 1, oneSlot(nil))
		c.send(strings.Repeat("f", 200))
		for round := range 10 {
			c.serve(7, nil)
			c.send("l")
			// One of the flood is running, and another may be owed its turn.
			if order := c.serve(3, nil); !strings.Contains(order, "l") {
				t.Fatalf("round %d was served as %s", round, order)
			}
		}
	})
}

func TestSharesFollowWeightsAndWork(t *testing.T) {
	for name, test := range map[string]struct {
		weight float64
		a      Outcome
		model  string
		wantA  int
	}{
		"equals":                   {1, answered(100, 0, 100), "m", 100},
		"a weight of 3":            {3, answered(100, 0, 100), "m", 150},
		"three times the work":     {1, answered(100, 0, 400), "m", 50},
		"cached tokens are free":   {1, answered(90_100, 90_000, 100), "m", 100},
		"an adapter of that model": {3, answered(100, 0, 100), "lora", 150},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newCounter(t, 1, oneSlot(map[string]tenant.Rules{"a": {Weight: test.weight}}))
			c.send(strings.Repeat("b", 200))
			c.send(strings.Repeat("a", 200), func(r *Request) { r.Model = test.model })
			if got := strings.Count(c.serve(200, map[string]Outcome{"a": test.a}), "a"); got < test.wantA-3 || got > test.wantA+3 {
				t.Errorf("%s: a had %d of 200 turns, want %d", name, got, test.wantA)
			}
		})
	}
}

func TestAnIdleTenantSavesNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter(t, 1, oneSlot(nil))
		c.send("fl" + strings.Repeat("f", 200))
		c.serve(100, nil)
		c.send(strings.Repeat("l", 50))
		if order := c.serve(20, nil); strings.Count(order, "l") > 11 {
			t.Errorf("served as %s", order)
		}
	})
}

var priorities = map[string]tenant.Rules{"h": {Priority: tenant.High}, "l": {Priority: tenant.Low}}

func TestPriorityGoesFirstAndStarvesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter(t, 1, oneSlot(priorities))
		c.send("nllnnhh")
		if order := c.serve(7, nil); order != "nhhnnll" {
			t.Errorf("served as %s", order)
		}
		c.send("hlll" + strings.Repeat("h", 100))
		if order := c.serve(1+3*oldestEvery, nil); strings.Count(order, "l") != 3 || strings.Index(order, "l") != oldestEvery {
			t.Errorf("served as %s", order)
		}
	})
}

func TestNewRulesApplyToWaitingRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter(t, 1, oneSlot(nil))
		c.send("llllhhh")
		settings := *c.settings.Load()
		settings.Tenants.Rules = priorities
		c.Configure(settings)
		if order := c.serve(7, nil); order != "lhhhlll" {
			t.Errorf("served as %s", order)
		}
	})
}

func TestAFullQueueRefusesTheTenantThatFilledIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := oneSlot(priorities)
		settings.QueueSize = 6
		c := newCounter(t, 1, settings)
		c.send("fllffff")
		c.wantRefused()
		c.send("aa")
		c.wantRefused("l queue_full", "l queue_full")
		c.send("lfa")
		c.wantRefused("l queue_full", "f queue_full", "f queue_full")
		c.send("af")
		c.wantRefused("a queue_full", "f queue_full")
		if waiting := c.QueuedByTenant(); len(waiting) != 2 || waiting["a"] != 3 || waiting["f"] != 3 {
			t.Errorf("waiting: %v", waiting)
		}
	})
}

func TestALowPriorityKeepsAFewPlacesInAFullQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := oneSlot(priorities)
		settings.QueueSize = 2 * sparedShare
		c := newCounter(t, 1, settings)
		c.send(strings.Repeat("h", 1+settings.QueueSize) + "lll")
		c.wantRefused("h queue_full", "h queue_full", "l queue_full")
	})
}

func TestLargeBodiesFillAQueueToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := oneSlot(nil)
		settings.QueueBytes = 3 << 10
		c := newCounter(t, 1, settings)
		c.send("ffff", func(r *Request) { r.Body = append(make([]byte, 0, 1<<10), r.Body...) })
		c.wantRefused()
		c.send("aaaaa")
		c.wantRefused("f queue_full")
	})
}

func TestATenantWithLittleOfTheCachesIsNotHeld(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, Settings{MaxHold: time.Minute, Tenants: tenant.Roster{Several: true}}, Converged)
		c.thrash()
		c.start('s', 300) // The crowd's tenant now runs four turns.
		c.held(t.Context(), 'd', sessionTokens)
		for i, wantHeld := range []int{1, 2} {
			request := turnOf('x'+rune(i), sessionTokens)
			request.Tenant = "light"
			c.send(t.Context(), request)
			if c.Held() != wantHeld {
				t.Fatalf("after the light tenant's request %d, %d are held", i+1, c.Held())
			}
		}
		c.withLock(func() {
			if first := c.admissions["m"].heldInTurn(c.Tenants())[0]; first.lease.request.Tenant != "light" {
				t.Error("the tenant that has less of the caches is not first among the held")
			}
		})
	})
}

func TestAllQueuesShareTheirMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := oneSlot(nil)
		settings.QueueBytes = 3 << 10
		c := newCounter(t, 1, settings)
		c.SetEndpoints([]Endpoint{{Replica: c.replicas[0], Models: []Model{{ID: "m"}, {ID: "other"}}}})
		c.send("ffff", func(r *Request) { r.Body = append(make([]byte, 0, 1<<10), r.Body...) })
		c.send("a", func(r *Request) { r.Model = "other" })
		c.wantRefused("f queue_full")
	})
}
