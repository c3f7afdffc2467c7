//go:build e2e && linux

package e2e

import (
	"fmt"
	"strconv"
	"sync"
	"testing"
)

// Sixteen chats of five turns grow to about one and a half times what two replicas of cacheTokens hold.
const (
	concurrentChats = 16
	concurrentTurns = 5
)

// Two of roomyVLLM can run and cache all those chats at once.
var roomyVLLM = vllm.withArgs("--max-num-seqs", strconv.Itoa(concurrentChats), "--num-gpu-blocks-override", strconv.Itoa(4*cacheTokens/32+1))

func TestConcurrentChatsVLLM(t *testing.T) {
	buildWarmgate(t)
	t.Run("with room", func(t *testing.T) {
		run := runConcurrentChats(t, startEngines(t, roomyVLLM, roomyVLLM))
		if run.evicted > 0 || run.waitedInRouter > 0 {
			t.Errorf("want no evictions and no queue, have %+v", run)
		}
		run.require(t, 0.95)
	})
	engines := startEngines(t, vllm, vllm)
	t.Run("queueing in the router", func(t *testing.T) {
		run := runConcurrentChats(t, engines, "--max-in-flight", "4")
		if run.evicted == 0 || run.waitedInRouter < concurrentChats {
			t.Errorf("want evictions and a queue in the router, have %+v", run)
		}
		run.require(t, 0.65)
	})
	t.Run("queueing in the engines", func(t *testing.T) {
		run := runConcurrentChats(t, engines)
		if run.evicted == 0 || run.waitedInRouter > 0 || run.secondsInEngineQueues < concurrentChats {
			t.Errorf("want evictions and queues in the engines alone, have %+v", run)
		}
		run.require(t, 0.65)
	})
}

// concurrentRun is what became of the predictions for one set of chats.
type concurrentRun struct {
	turns                  []turn
	equal, tooHigh, tooLow int
	// wholeMisses counts the predicted hits of which nothing was left, and tokensOff sums the errors.
	wholeMisses, tokensOff int
	used                   tokens

	evicted, waitedInRouter int64
	secondsInEngineQueues   float64
}

func runConcurrentChats(t *testing.T, engines []*engine, flags ...string) concurrentRun {
	return playConcurrentChats(t, startConcurrentRouter(t, engines, flags...), engines)
}

func startConcurrentRouter(t *testing.T, engines []*engine, flags ...string) *router {
	r := startRouter(t, engines, append(flags, "--tokenizer", installed(t, "model"), "--queue-timeout", "5m")...)
	r.awaitExact(t, engines...)
	return r
}

func playConcurrentChats(t *testing.T, r *router, engines []*engine) (run concurrentRun) {
	for _, e := range engines {
		run.evicted -= r.status(t, e).Get("cache.removed_blocks").Int()
		run.secondsInEngineQueues -= e.histogramSum(t, "vllm:request_queue_time_seconds")
	}

	var mu sync.Mutex
	var chats sync.WaitGroup
	for seed := range uint64(concurrentChats) {
		chats.Go(func() {
			t.Run(fmt.Sprint("chat ", seed), func(t *testing.T) {
				d := newDialogue(seed)
				for range concurrentTurns {
					got := d.next(t, r)
					mu.Lock()
					run.add(t, got)
					mu.Unlock()
				}
			})
		})
	}
	chats.Wait()

	var shownEqual int64
	for _, e := range engines {
		r.awaitStatus(t, e, "in_flight", "0")
		cache := r.status(t, e).Get("cache")
		if cache.Get("routing").String() != "exact" || cache.Get("drifts").Int() > 0 {
			t.Errorf("%s was demoted: %s", e.name, cache.Raw)
		}
		shownEqual += cache.Get("predictions.equal").Int()
		run.evicted += cache.Get("removed_blocks").Int()
		run.secondsInEngineQueues += e.histogramSum(t, "vllm:request_queue_time_seconds")
	}
	if shownEqual != int64(run.equal) {
		t.Errorf("status shows %d equal predictions, and the clients saw %d", shownEqual, run.equal)
	}
	run.waitedInRouter = r.admin.metric(t, "warmgate_queue_wait_seconds")
	return run
}

func (run *concurrentRun) add(t *testing.T, got turn) {
	predicted, err := strconv.ParseInt(got.predicted, 10, 64)
	if err != nil || got.route != "exact" {
		t.Errorf("%+v was not routed exactly", got)
	}
	run.turns = append(run.turns, got)
	run.used = run.used.plus(got.tokens)
	run.tokensOff += int(max(predicted-got.cached, got.cached-predicted))
	switch {
	case predicted == got.cached:
		run.equal++
		return
	case predicted < got.cached:
		run.tooLow++
	default:
		run.tooHigh++
		if got.cached == 0 {
			run.wholeMisses++
		}
	}
	t.Logf("predicted %d, and %s had %d of %d tokens cached", predicted, got.replica, got.cached, got.prompt)
}

func (run *concurrentRun) require(t *testing.T, leastEqual float64) {
	t.Helper()
	total := run.equal + run.tooHigh + run.tooLow
	t.Logf("%d of %d predictions equal the engine's count; %d too high (%d of those found nothing), %d too low; off by %.1f%% of prompt tokens; hit rate %.1f%%",
		run.equal, total, run.tooHigh, run.wholeMisses, run.tooLow, 100*float64(run.tokensOff)/float64(run.used.prompt), 100*run.used.hitRate())
	if total != concurrentChats*concurrentTurns || float64(run.equal) < leastEqual*float64(total) {
		t.Errorf("want %d predictions, and at least %.0f%% of them equal", concurrentChats*concurrentTurns, 100*leastEqual)
	}
	if int64(run.tokensOff) > run.used.prompt/5 {
		t.Error("want the predictions off by at most a fifth of the prompt tokens")
	}
}
