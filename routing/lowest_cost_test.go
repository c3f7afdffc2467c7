package routing

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"
)

var (
	systemPrompt = part{"system", 4000}
	question     = part{tokens: 30} // with no name, it is never cached

	prefillSpeeds = []time.Duration{0, 100 * time.Microsecond, time.Millisecond}
)

func TestSharedSystemPromptDoesNotHerd(t *testing.T) {
	for _, perToken := range prefillSpeeds {
		for _, oneWarm := range []bool{false, true} {
			for _, span := range []time.Duration{time.Millisecond, time.Minute} {
				f := newTestFleet(4, perToken)
				f.replicas[2].holds[systemPrompt.name] = oneWarm
				if shares := f.serve(64, span, systemPrompt, question); slices.Max(shares) > 0.4 {
					t.Errorf("%v a token, one warm %v, for %v: shares %.2f", perToken, oneWarm, span, shares)
				}
			}
		}
	}
}

func TestColdReplicaGetsAFairShareWithinAMinute(t *testing.T) {
	for _, perToken := range prefillSpeeds {
		f := newTestFleet(4, perToken)
		f.serve(64, time.Minute, systemPrompt, question)
		f.join()
		if shares := f.serve(64, time.Minute, systemPrompt, question); math.Abs(shares[4]-0.2) > 0.03 {
			t.Errorf("%v a token: shares %.2f", perToken, shares)
		}
	}
}

func TestSecondTurnsFollowTheirFirstOnAnIdleFleet(t *testing.T) {
	f := newTestFleet(4, 100*time.Microsecond)
	for _, r := range f.replicas {
		r.holds[systemPrompt.name] = true
	}
	firstTurn := func(chat int) part { return part{fmt.Sprint("chat ", chat), 32} }
	var homes [8]int
	for chat := range homes {
		homes[chat] = f.send(systemPrompt, firstTurn(chat))
		f.drain()
	}
	if want := [8]int{0, 1, 2, 3, 0, 1, 2, 3}; homes != want {
		t.Errorf("first turns went to %v, want %v", homes, want)
	}
	for _, chat := range f.random.Perm(len(homes)) {
		if got := f.send(systemPrompt, firstTurn(chat), question); got != homes[chat] {
			t.Errorf("chat %d moved from replica %d to %d", chat, homes[chat], got)
		}
		f.drain()
	}
}

func TestBurstWithANewPrefixNeitherHerdsNorScatters(t *testing.T) {
	for _, tc := range []struct{ prefix, burst, least, most int }{
		{4000, 4, 1, 1},
		{4000, 16, 1, 4},
		{4000, 64, 3, 10},
		{64_000, 8, 1, 1},
		{64_000, 64, 2, 6},
	} {
		f, used := newTestFleet(16, 100*time.Microsecond), map[int]int{}
		for range tc.burst {
			used[f.send(part{"document", tc.prefix}, question)]++
		}
		if len(used) < tc.least || len(used) > tc.most {
			t.Errorf("%+v: requests by replica %v", tc, used)
		}
	}
}

func TestLoadedReplicasShareByWeight(t *testing.T) {
	f := newTestFleet(2, 0)
	f.replicas[1].Weight = 3
	if shares := f.serve(64, time.Minute, systemPrompt, question); math.Abs(shares[1]-0.75) > 0.03 {
		t.Errorf("shares %.2f", shares)
	}
}

func BenchmarkLowestCostAmong64(b *testing.B) {
	var policy LowestCost
	candidates := make([]Candidate, 64)
	for id := range candidates {
		candidates[id] = Candidate{ID: id, Weight: 1, Load: id % 7, Uncached: 500, Active: id * 999, Capacity: 1 << 19}
	}
	for b.Loop() {
		policy.Pick(candidates)
	}
}
