package routing

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// offload applies the events of an engine that has cached a text, copied it to the host and evicted it.
func (r *testRouter) offload(replica int, text string) {
	_, keys := keysOfText(text)
	r.store(replica, text)
	r.replicas[replica].ranks()[0].index.Apply([]kvcache.Event{{Type: kvcache.StoredInHost, Hashes: keys}, {Type: kvcache.Removed, Hashes: keys}})
}

func TestALowerTierBeatsAMissAndLosesToTheGPU(t *testing.T) {
	r := newTestRouter(t, Options{Settings: Settings{Routing: ByExactCache}, MaxDecisions: 10}, Converged, Converged, Converged)
	text := strings.Repeat("x", 100)
	r.offload(1, text)
	r.store(1, text[:20])
	for range 3 {
		lease := r.pick(text + "?")
		lease.Done(succeeded)
		explained, _ := r.Explain(text + "?")
		if c := explained.Candidates[0]; c.Replica != "b" || c.Cached != 100 || c.LowerTier != 80 || c.Uncached != 41 || lease.request.Record.Prediction.Cached != 100 {
			t.Errorf("the winner was %+v, with the prediction %+v", c, lease.request.Record.Prediction)
		}
	}
	r.store(2, text)
	if got := r.pick(text + "?").Target().Replica.Name; got != "c" {
		t.Errorf("it went to %s", got)
	}
}

// sendBursts sends streams to an engine that computes a token in a millisecond. It works on each burst in order, or in one
// step if it is batched. Every other prompt is in its lower tier, and that is never the first of several.
func sendBursts(r *testRouter, now *time.Time, size, tokens int, loadPrice float64, batched bool) {
	random := rand.New(rand.NewPCG(1, 1))
	text := func(i int) string { return fmt.Sprint(i, tokens, strings.Repeat("x", tokens+tokens*i/8)) }
	for i := 1; i < 4; i += 2 {
		r.offload(0, text(i))
	}
	for burst := range 80 / size {
		var leases []*Lease
		var usages []inference.Usage
		var ends []time.Time
		end := *now
		for j := range size {
			i := (burst*size + j) % 4
			body := text(i) + strings.Repeat("?", 1+random.IntN(20))
			usage := inference.Usage{Reported: true, HasCached: true, Prompt: len(body), Cached: i % 2 * len(text(i))}
			lease := r.pick(body)
			lease.Target().Sent(*now)
			work := float64(usage.Prompt-usage.Cached) + loadPrice*float64(usage.Cached)
			end = end.Add(time.Duration(work * float64(time.Millisecond)))
			leases, usages, ends = append(leases, lease), append(usages, usage), append(ends, end)
		}
		for i, lease := range leases {
			*now = ends[i]
			if batched {
				*now = end
			}
			lease.Answering()
			lease.FirstToken(*now)
		}
		*now = now.Add(5 * time.Second)
		for i, lease := range leases {
			lease.Done(Outcome{Status: http.StatusOK, Usage: usages[i]})
		}
	}
}

func TestShortRequestsThatShareAStepLeaveThePriceAlone(t *testing.T) {
	now := epoch
	r := newTestRouter(t, Options{Settings: Settings{Routing: ByExactCache}, Now: func() time.Time { return now }}, Converged)
	sendBursts(r, &now, 1, 500, 0.3, false)
	sendBursts(r, &now, 4, 500, 0.3, true)
	if got := r.replicas[0].ranks()[0].index.Price(kvcache.Host); math.Abs(got-0.3) > 0.02 {
		t.Errorf("the price is %.3f", got)
	}
}

func TestALoadBehindAnUnstreamedPrefillIsNotTakenForSlow(t *testing.T) {
	now := epoch
	r := newTestRouter(t, Options{Settings: Settings{Routing: ByExactCache}, Now: func() time.Time { return now }}, Converged)
	send := func(text string, cached int) (done func()) {
		lease := r.pick(text)
		lease.Target().Sent(now)
		usage := inference.Usage{Reported: true, HasCached: true, Prompt: len(text), Cached: cached, Completion: 1}
		return func() { lease.Done(Outcome{Status: http.StatusOK, Usage: usage}) }
	}
	loaded, computed := strings.Repeat("x", 500), strings.Repeat("y", 2000)
	r.offload(0, loaded)
	for round := range 80 {
		first := send(computed, 0)
		// With no first token to go by, the backlog takes that prefill of 2 s to be over by now.
		now = now.Add(time.Second / 2)
		var second func()
		if round >= 40 {
			second = send(loaded+"?", len(loaded))
		}
		now = now.Add(3 * time.Second / 2)
		first()
		if second == nil {
			second = send(loaded+"?", len(loaded))
		}
		now = now.Add(50 * time.Millisecond)
		second()
	}
	if got := r.replicas[0].ranks()[0].index.Price(kvcache.Host); math.Abs(got-0.1) > 0.02 {
		t.Errorf("the price is %.3f", got)
	}
}

func TestLoadsAreTimedWithoutTheirWaitInTheEngine(t *testing.T) {
	for _, c := range []struct{ real, want float64 }{{0.1, 0.1}, {0.7, 0.7}, {1, 1}, {4, 1}} {
		now := epoch
		r := newTestRouter(t, Options{Settings: Settings{Routing: ByExactCache}, Now: func() time.Time { return now }}, Converged)
		sendBursts(r, &now, 4, 2*stepTokens, c.real, false)
		rank := r.replicas[0].ranks()[0]
		if got := rank.index.Price(kvcache.Host); math.Abs(got-c.want) > 0.02 {
			t.Errorf("loads that take %v of a prefill have the price %.3f", c.real, got)
		}
		if counted := rank.warmBelow() > 0; counted != (c.real <= cheapLoad) {
			t.Errorf("with loads that take %v of a prefill, %d tokens are warm", c.real, rank.warmBelow())
		}
		text := strings.Repeat("y", 1000)
		r.offload(0, text)
		if got := r.pick(text + "?").Target(); got.cached != 1000 || math.Abs(float64(got.uncached)-1000*c.want) > 20 || c.want == 1 && got.uncached != 1001 {
			t.Errorf("with loads that take %v of a prefill, %d tokens are predicted and %d charged", c.real, got.cached, got.uncached)
		}
	}
}

func TestWarmTokensCountACopyOnce(t *testing.T) {
	r := newTestRouter(t, Options{Settings: Settings{Routing: ByExactCache}}, Converged)
	rank := r.replicas[0].ranks()[0]
	want := func(when string, tokens int) {
		t.Helper()
		if got := rank.warmBelow(); got != tokens {
			t.Errorf("%s, %d tokens are warm, want %d", when, got, tokens)
		}
	}
	want("with no tier", 0)
	text := strings.Repeat("x", 30)
	r.offload(0, text)
	want("while the tier has room", 30+10)
	rank.index.Apply([]kvcache.Event{{Type: kvcache.RemovedFromHost, Hashes: []uint64{1}}})
	want("once it has been full", 30)
	r.store(0, text[:10])
	want("with copies of the GPU's blocks", 20)
}
