package routing

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/pd"
)

// A cache holds three sessions, and has a refill time of 10 s.
const (
	testCacheTokens = 100_000
	sessionTokens   = 30_000
)

// crowd is a router by prefix before one cache, with sessions that are named by letters.
type crowd struct {
	*Router
	t *testing.T
}

func newCrowd(t *testing.T, settings Settings, roles ...Role) *crowd {
	settings.Routing, settings.QueueSize, settings.QueueTimeout = ByPrefix, cmp.Or(settings.QueueSize, 4), time.Second
	c := &crowd{New(Options{Settings: settings, MaxDecisions: 32}), t}
	var endpoints []Endpoint
	for i, role := range roles {
		replica := c.NewReplica(fmt.Sprint(i), fmt.Sprint(i))
		replica.Role = role
		replica.OpenCache(1, testCacheTokens)
		engine := &EngineInfo{Kind: inference.VLLM, Protocol: pd.For("vllm")}
		endpoints = append(endpoints, Endpoint{Replica: replica, Models: []Model{{ID: "m"}}, Engine: engine})
	}
	c.SetEndpoints(endpoints)
	return c
}

var holding = Settings{MaxHold: time.Minute}

func turnOf(session rune, tokens int) *Request {
	body := fmt.Sprintf(`{"prompt":"%04d%s"}`, session, strings.Repeat("x", 4*tokens-4))
	return &Request{ID: string(session), API: inference.Completions, Body: []byte(body)}
}

// send returns once the request is placed, held or queued. Its lease is nil if it is refused.
func (c *crowd) send(ctx context.Context, request *Request) <-chan *Lease {
	placed := make(chan *Lease, 1)
	go func() {
		lease, err := c.Pick(ctx, request)
		if err == nil {
			lease.Target().Sent(time.Now())
			if prefill := lease.Prefill(); prefill != nil {
				prefill.Sent(time.Now())
			}
		}
		placed <- lease
	}()
	synctest.Wait()
	return placed
}

func (c *crowd) start(session rune, tokens int) *Lease {
	c.t.Helper()
	select {
	case lease := <-c.send(c.t.Context(), turnOf(session, tokens)):
		return lease
	default:
		c.t.Fatalf("%c was made to wait", session)
		return nil
	}
}

func (c *crowd) held(ctx context.Context, session rune, tokens int) <-chan *Lease {
	c.t.Helper()
	before := c.Held()
	placed := c.send(ctx, turnOf(session, tokens))
	if c.Held() != before+1 {
		c.t.Fatalf("%c was not held", session)
	}
	return placed
}

func end(lease *Lease, cached int) {
	outcome := Outcome{Status: http.StatusOK, Usage: inference.Usage{Reported: true, HasCached: true, Cached: cached}}
	if lease.Prefill() != nil {
		lease.PrefillDone(outcome)
		outcome.Usage.Cached = sessionTokens // A decoder counts the blocks that it was handed.
	}
	lease.Done(outcome)
}

// thrash has two sessions lose their history, and then three run.
func (c *crowd) thrash() (running []*Lease) {
	for _, session := range "aabbb" {
		lease := c.start(session, sessionTokens)
		if lease.Prefill() != nil {
			time.Sleep(3 * time.Second) // A prefill's rate is measured by its legs.
		}
		end(lease, 0)
	}
	for _, session := range "abc" {
		running = append(running, c.start(session, sessionTokens))
	}
	return running
}

// keepBusy has the running sessions take a turn every second.
func (c *crowd) keepBusy(running []*Lease, span time.Duration) {
	for range span / time.Second {
		time.Sleep(time.Second)
		for i, lease := range running {
			end(lease, sessionTokens)
			running[i] = c.start(rune('a'+i), sessionTokens)
		}
	}
	synctest.Wait()
}

// inBubble runs a test in virtual time, and lets the router's timer run out.
func inBubble(t *testing.T, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Second) })
		test(t)
	})
}

func TestNothingIsHeldUntilEnginesRecompute(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, holding, Converged)
		for _, session := range strings.Repeat("abcdefgh", 3) {
			end(c.start(session, sessionTokens), sessionTokens) // as from a lower tier that the router cannot see
		}
		for _, session := range "abcdefgh" {
			c.start(session, sessionTokens)
		}
		if p := c.Pressures()[0]; p.Short || p.Sessions != 8 || p.ReplicasNeeded() < 2.4 || p.ReplicasNeeded() > 2.5 {
			t.Errorf("got %+v, want 8 sessions that need 2.47 replicas", p)
		}
	})
}

func TestSessionsThatComeBackLateAreNotHeld(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, holding, Converged)
		for range 3 {
			time.Sleep(11 * time.Second)
			var running []*Lease
			for _, session := range "abcdefgh" {
				running = append(running, c.start(session, sessionTokens))
			}
			for _, lease := range running {
				end(lease, 0)
			}
		}
	})
}

func TestHoldLastsItsLongestTimeAndIsNoQueueTimeout(t *testing.T) {
	for _, roles := range [][]Role{{Converged}, {Prefill, Decode}} {
		inBubble(t, func(t *testing.T) {
			c := newCrowd(t, holding, roles...)
			running := c.thrash()
			placed := c.held(t.Context(), 'd', sessionTokens)
			c.keepBusy(running, 59*time.Second)
			e, _ := c.Explain("d")
			p := c.Pressures()[0]
			if len(placed) > 0 || !e.Held || e.NeededTokens < sessionTokens || len(p.Longest) != 1 || p.Longest[0].HeldMS != 59_000 {
				t.Fatalf("%v: placed %d, explained as %+v, among %+v", roles, len(placed), e, p)
			}
			lease := <-placed
			record := lease.request.Record
			if record.Hold.Round(time.Second) != time.Minute || record.QueueWait != 0 || (lease.Prefill() != nil) != (len(roles) > 1) {
				t.Errorf("%v: %+v", roles, record)
			}
		})
	}
}

func TestShortRequestsAndThoseThatFitPassTheHeldOnes(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, holding, Converged)
		c.thrash()
		c.held(t.Context(), 'd', sessionTokens)
		c.start('e', 6000)
		c.held(t.Context(), 'f', 6000)
		c.start('g', 1500)
		c.start('h', 1500)
	})
}

func TestRoomOfASessionThatStaysAwayGoesToTheOldestThatFits(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, holding, Converged)
		running := c.thrash()
		c.keepBusy(running, time.Second)
		tooLong := c.held(t.Context(), 'd', 2*sessionTokens)
		first, second := c.held(t.Context(), 'e', sessionTokens), c.held(t.Context(), 'f', sessionTokens)
		end(running[2], sessionTokens)
		c.keepBusy(running[:2], 9*time.Second)
		if len(first) > 0 {
			t.Fatal("a session lost its room within the refill time")
		}
		c.keepBusy(running[:2], 2*time.Second)
		if len(tooLong) != 0 || len(first) != 1 || len(second) != 0 {
			t.Errorf("placed: %d, %d and %d", len(tooLong), len(first), len(second))
		}
	})
}

func TestIdleReplicaTakesAHeldRequestBeforeItsSessionsExpire(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, holding, Converged)
		running := c.thrash()
		placed := c.held(t.Context(), 'd', sessionTokens)
		for _, lease := range running {
			end(lease, sessionTokens)
		}
		if hold := (<-placed).request.Record.Hold; hold < time.Second || hold > 1500*time.Millisecond {
			t.Errorf("held for %v, want half of the prefill that did not fit", hold)
		}
	})
}

func TestWarmTurnWaitsHereWhenTheEngineHasMoreThanItsCacheHolds(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, Settings{}, Converged)
		running := c.thrash()
		c.start('d', 20_000)
		c.Configure(Settings{Routing: ByPrefix, MaxHold: time.Minute, QueueSize: 4})
		end(running[0], 0)
		c.held(t.Context(), 'a', sessionTokens)
	})
}

func TestRequestsBeyondTheLimitOfHeldOnesGoOn(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, holding, Converged)
		c.thrash()
		for _, session := range "defg" {
			c.held(t.Context(), session, sessionTokens)
		}
		c.start('h', sessionTokens)
	})
}

func TestTurningHoldingOffReleasesAll(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, holding, Converged)
		c.thrash()
		placed := c.held(t.Context(), 'd', sessionTokens)
		c.Configure(Settings{Routing: ByPrefix})
		if hold := (<-placed).request.Record.Hold; hold > maxCheckGap {
			t.Errorf("held for %v", hold)
		}
	})
}

func TestQueuedRequestThatGetsASlotButNoRoomIsHeldAndTheNextIsPlaced(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, Settings{MaxHold: time.Minute, MaxInFlight: 4}, Converged)
		running := c.thrash()
		short := c.start('x', 10)
		long, next := c.send(t.Context(), turnOf('d', sessionTokens)), c.send(t.Context(), turnOf('y', 10))
		end(short, 0)
		synctest.Wait()
		if len(next) != 1 || c.Held() != 1 {
			t.Fatalf("%d placed and %d held, want one of each", len(next), c.Held())
		}
		end(<-next, 0)
		c.keepBusy(running, 30*time.Second)
		if <-long == nil {
			t.Error("the held request was refused")
		}
	})
}

func TestHeldRequestFailsWhenItsReplicasAreGone(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, holding, Converged)
		c.thrash()
		placed, start := c.held(t.Context(), 'd', sessionTokens), time.Now()
		c.SetEndpoints(nil)
		if <-placed != nil || time.Since(start) > 5*time.Second {
			t.Errorf("it ended after %v", time.Since(start))
		}
	})
}

func TestSessionHeaderKeepsAFirstTurnLive(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, holding, Converged)
		end(c.start('a', sessionTokens), 0)
		named := turnOf('b', sessionTokens)
		named.Session = "b"
		end(<-c.send(t.Context(), named), 0)
		if p := c.Pressures()[0]; p.Sessions != 1 || p.Tokens > sessionTokens {
			t.Errorf("got %+v, want only the named session", p)
		}
	})
}

func TestRouterHoldsForTheSessionsOfItsPeer(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c, peer := newCrowd(t, holding, Converged), newCrowd(t, holding, Converged)
		var load PeerLoad
		report := func() {
			delta, _ := peer.TakeDelta()
			c.Apply(delta)
			c.SetPeerLoad(&load, peer.Loads())
		}
		report()
		running := peer.thrash()
		report()
		placed := c.held(t.Context(), 'd', sessionTokens)
		for range 30 { // The last session's one answer outlasts the refill time.
			peer.keepBusy(running[:2], time.Second)
			report()
		}
		if len(placed) > 0 {
			t.Fatal("the peer's sessions lost their room")
		}
		c.SetPeerLoad(&load, nil)
		if hold := (<-placed).request.Record.Hold; hold > 41*time.Second {
			t.Errorf("held for %v, though the peer was gone after 30s", hold)
		}
	})
}

func TestPrefixIsHotOnlyOnceItHasOutlastedABurst(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, holding, Converged, Converged)
		for range 16 {
			if name := c.start('a', sessionTokens).Target().Replica.Name; name != "0" {
				t.Fatalf("a burst reached replica %s", name)
			}
		}
		time.Sleep(3 * time.Second)
		if name := c.start('a', sessionTokens).Target().Replica.Name; name != "1" {
			t.Errorf("the hot prefix stayed on replica %s", name)
		}
	})
}

func TestBusySessionThatHasLostItsEndWaits(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, Settings{}, Converged)
		running := c.thrash()
		end(running[0], 0)
		end(c.start('d', 20_000), 0) // This evicts a third of the first session.
		c.Configure(Settings{Routing: ByPrefix, MaxHold: time.Minute, QueueSize: 4})
		end(running[1], 0)
		c.held(t.Context(), 'a', sessionTokens)
		c.start('b', sessionTokens)
	})
}
