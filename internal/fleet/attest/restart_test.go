package attest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/routing/kvcache"
)

func TestRestartedEngineLosesItsHitsAndIsAttestedAgain(t *testing.T) {
	for _, kind := range []string{"vllm", "sglang", "trtllm"} {
		// No health check sees the restart: only the events can show it.
		f := startExact(t, 1, sim.Config{Engine: kind}, func(f *exactFleet) { f.config.HealthInterval = time.Hour })
		c := newChat(1, "Be brief.")
		f.turn(c)
		f.settle()
		kit.Equal(t, "a hit before", f.turn(c).predicted > 0, true)

		old, attested := f.engines[0], *f.cache("a").AttestedAt
		kit.Must(t, old.Close())
		f.engines[0] = kit.SimAt(t, old.Addr(), sim.Config{Engine: kind, Events: true, EventsAddr: old.EventsAddr(), ReplayAddr: old.ReplayAddr()})
		kit.Eventually(t, "it is attested again", func() bool { at := f.cache("a").AttestedAt; return at != nil && at.After(attested) })
		got := f.turn(c)
		kit.Equal(t, kind, fmt.Sprint(got.route, got.predicted, got.reported), "exact0 0")
	}
}

func TestRestartedRouterCatchesUp(t *testing.T) {
	for _, noReplay := range []bool{false, true} {
		f := startExact(t, 1, sim.Config{NoReplay: noReplay})
		c := newChat(1, "Be brief.")
		f.turn(c)
		kit.Must(t, f.Stop(t.Context()))
		f.Router = kit.StartReady(t, f.config)
		f.WaitExact()

		if noReplay {
			kit.Equal(t, "index", f.cache("a").Index, kvcache.Degraded)
			kit.Equal(t, "gauge", f.Metric("warmgate_index_degraded"), 1)
			kit.Equal(t, "predicted", f.turn(c).predicted, 0)
			kit.Eventually(t, "the index recovers", func() bool { return f.cache("a").Index == kvcache.Recovered })
		} else {
			kit.Equal(t, "index", f.cache("a").Index, kvcache.Complete)
		}
		got := f.turn(c)
		// The last answer's blocks may still be on their way.
		if got.predicted == 0 || got.predicted > got.reported || got.predicted < got.reported-16 {
			t.Errorf("with no replay %v: %+v", noReplay, got)
		}
	}
}

func TestGapIsReplayedOrLeavesNoFalseHit(t *testing.T) {
	for _, noReplay := range []bool{false, true} {
		f := startExact(t, 1, sim.Config{NoReplay: noReplay, Blocks: 100})
		evicted := newChat(1, "Be brief.")
		f.turn(evicted)
		f.settle()
		f.engines[0].SetFaults(sim.Faults{DropEvents: true})
		for seed := range uint64(4) {
			f.turn(newChat(2+seed, "Be long."))
		}
		f.engines[0].SetFaults(sim.Faults{})
		f.turn(newChat(9, "Be quick."))
		f.WaitMetric(1, "warmgate_event_gaps_total")
		if !noReplay {
			f.settle()
		}
		got := f.turn(evicted)
		kit.Equal(t, "route and hits", fmt.Sprint(got.route, got.predicted, got.reported), "exact0 0")
	}
}
