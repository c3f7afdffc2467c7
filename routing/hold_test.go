package routing

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestRequestThatFitsIsFoundBehindManyThatDoNot(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, Settings{MaxHold: 5 * time.Minute, QueueSize: 1000}, Converged)
		running := c.thrash()
		filler := c.start('d', 6000)
		for i := range 600 { // They are many times the cache, which must not push the running sessions out of memory.
			c.held(t.Context(), rune(0x100+i), 4000)
		}
		last := c.held(t.Context(), 'e', 2500)
		c.keepBusy(running, 30*time.Second)
		if c.Held() != 601 {
			t.Fatalf("%d are held, want all", c.Held())
		}
		end(filler, 0)
		c.keepBusy(running, 2*time.Second)
		if len(last) != 1 {
			t.Error("it is still held")
		}
	})
}

func TestRequestWhoseHoldEndsGetsTheNextSlot(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, Settings{MaxHold: 5 * time.Second, MaxInFlight: 4, QueueSize: 1}, Converged)
		c.thrash()
		placed := c.held(t.Context(), 'd', sessionTokens)
		blocker := c.start('x', 10)
		time.Sleep(7 * time.Second)
		c.Configure(Settings{Routing: ByPrefix, MaxInFlight: 4, QueueSize: 2, QueueTimeout: time.Second})
		later := c.send(t.Context(), turnOf('y', 10))
		end(blocker, 0)
		if <-placed == nil || len(later) > 0 {
			t.Error("it was refused or overtaken")
		}
	})
}

func TestClientThatSendsAgainKeepsItsPlace(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, holding, Converged)
		running := c.thrash()
		impatient, giveUp := context.WithCancel(t.Context())
		c.held(impatient, 'd', sessionTokens)
		c.keepBusy(running, 40*time.Second)
		c.held(t.Context(), 'e', sessionTokens)
		giveUp()
		synctest.Wait()
		placed := c.held(t.Context(), 'd', sessionTokens)
		if first := c.Pressures()[0].Longest[0].ID; first != "d" {
			t.Errorf("%s is first", first)
		}
		c.keepBusy(running, 19*time.Second)
		if hold := (<-placed).request.Record.Hold; hold.Round(time.Second) != 20*time.Second {
			t.Errorf("held for a further %v, want 20s", hold)
		}
	})
}

func TestIdlePrefillTakesAHeldRequestWhileDecodersWork(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, holding, Prefill, Decode)
		running := c.thrash()
		placed := c.held(t.Context(), 'd', sessionTokens)
		time.Sleep(3 * time.Second)
		for _, lease := range running {
			lease.PrefillDone(succeeded)
		}
		if hold := (<-placed).request.Record.Hold; hold > 6*time.Second {
			t.Errorf("held for %v", hold)
		}
	})
}

func TestHoldingEndsOnAnEngineThatNeverHits(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, holding, Converged)
		running := c.thrash()
		placed := c.held(t.Context(), 'd', sessionTokens)
		for range futileAfter - 1 {
			end(running[0], 0)
			running[0] = c.start('a', sessionTokens)
		}
		end(running[0], 0)
		if hold := (<-placed).request.Record.Hold; hold > time.Second {
			t.Errorf("held for %v", hold)
		}
		c.thrash()
		c.start('e', sessionTokens)
	})
}

func TestPromptThatFailedIsNoHistory(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, holding, Converged)
		for _, session := range "abc" {
			c.start(session, sessionTokens).Done(Outcome{Status: http.StatusServiceUnavailable, Cause: "engine_error"})
			end(c.start(session, sessionTokens), 0)
		}
		if c.Pressures()[0].Short {
			t.Error("the caches are taken to be short")
		}
	})
}

func TestReplicaOfUnknownSizeIsTakenToBeLikeTheOthers(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCrowd(t, holding, Converged, Converged)
		c.view.Load().byURL["1"].OpenCache(1, 0)
		c.thrash()
		for _, session := range "ddeeff" {
			end(c.start(session, sessionTokens), 0)
		}
		for _, session := range "def" {
			c.start(session, sessionTokens)
		}
		c.held(t.Context(), 'g', sessionTokens)
	})
}
