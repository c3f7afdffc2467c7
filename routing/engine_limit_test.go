package routing

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warmgate/warmgate/inference"
)

// saturate has a replica's engine say that it runs that many requests and no more, which leaves a headroom of one.
func (c *counter) saturate(replica, running int) {
	c.replicas[replica].QueueAsks()
	for range 32 {
		c.replicas[replica].RecordQueue(EngineQueue{Counted: true, Running: running, Waiting: 1})
	}
}

func (c *counter) wantInFlight(want ...int) {
	c.t.Helper()
	synctest.Wait()
	for i, replica := range c.replicas {
		if got := replica.Work().InFlight; got != want[i] {
			c.t.Fatalf("replica %d has %d requests, want %d", i, got, want[i])
		}
	}
}

func TestOnlySeveralTenantsWaitForAnEnginesLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter(t, 1, Settings{})
		c.saturate(0, 3)
		c.send("aaaaaa")
		c.wantInFlight(4)
		c.send("a", func(r *Request) { r.NeedsNoModel = true })
		c.wantInFlight(5)
		settings := *c.settings.Load()
		settings.Tenants.Several = false
		c.Configure(settings)
		c.wantInFlight(7)
	})
}

func TestAnEngineThatCountsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter(t, 1, Settings{})
		asks := c.replicas[0].QueueAsks()
		c.send(strings.Repeat("a", 40))
		c.wantInFlight(restingHeadroom)
		<-asks
		c.replicas[0].RecordQueue(EngineQueue{Slots: 16})
		c.wantInFlight(17)
		c.replicas[0].RecordQueue(EngineQueue{})
		c.wantInFlight(40)
	})
}

func TestACountThatLagsLetsNoFloodIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter(t, 1, Settings{})
		c.replicas[0].QueueAsks()
		c.send(strings.Repeat("a", 100))
		for range 10 {
			c.replicas[0].RecordQueue(EngineQueue{Counted: true})
			time.Sleep(staleAfter / 9)
		}
		c.wantInFlight(restingHeadroom)
		c.replicas[0].RecordQueue(EngineQueue{Counted: true})
		c.wantInFlight(2 * restingHeadroom)
		c.next().FirstToken(time.Now())
		c.wantInFlight(2*restingHeadroom + 1)
	})
}

func TestWaitingInPlaceOfTheEngineIsNoQueueTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter(t, 1, Settings{MaxInFlight: 4, QueueTimeout: time.Second, EngineWait: time.Hour})
		c.saturate(0, 1)
		keptAlive := make(chan bool, 8)
		c.send("aabcd", func(r *Request) { r.OnHold = func(held bool) { keptAlive <- held } })
		time.Sleep(time.Minute)
		c.wantRefused("d queue_timeout") // It alone is beyond max-in-flight.
		if len(keptAlive) != 2 {
			t.Errorf("%d requests get keep-alives, want 2", len(keptAlive))
		}
		c.serve(1, nil)
		time.Sleep(time.Hour)
		c.wantRefused("c queue_timeout")
	})
}

func TestAShortQueueRefusesOnlyOnceTheEngineIsSaturated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter(t, 1, Settings{QueueSize: 2})
		c.replicas[0].QueueAsks()
		c.send(strings.Repeat("a", 20))
		c.wantRefused()
		c.saturate(0, 10)
		c.send("a")
		c.wantRefused("a queue_full")
	})
}

func longPrompt(letter string) func(*Request) {
	return func(r *Request) { r.Body = fmt.Appendf(nil, `{"prompt":%q}`, strings.Repeat(letter, 20_000)) }
}

func TestATurnWaitsForTheReplicaThatHasItsPrefix(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter(t, 2, Settings{Routing: ByPrefix})
		c.saturate(0, 0)
		c.saturate(1, 0)
		c.send("a", longPrompt("x"))
		c.send("a", longPrompt("y"))
		x, y := c.next(), c.next()
		c.send("a", longPrompt("x"))
		c.send("a", longPrompt("y"))
		c.send("b")
		holderOfY := y.Target().Replica
		for _, want := range []string{"a", "b"} {
			y.Done(answered(5000, 0, 1))
			if y = c.next(); y.request.Tenant != want || y.Target().Replica != holderOfY || want == "a" && predicted(y) == 0 {
				t.Fatalf("%s went to %s with %d cached tokens", y.request.Tenant, y.Target().Replica.Name, predicted(y))
			}
		}
		y.Done(answered(1, 0, 1))
		synctest.Wait()
		if len(c.placed) > 0 {
			t.Fatal("a long prompt left its cache for a free slot")
		}
		x.Done(answered(5000, 0, 1))
		if predicted(c.next()) == 0 {
			t.Error("it missed its cache")
		}
	})
}

func TestAHotPrefixSpreadsFromABusyReplica(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter(t, 2, Settings{Routing: ByPrefix})
		c.saturate(0, 0)
		c.saturate(1, 0)
		c.send(strings.Repeat("a", 200), longPrompt("x"))
		c.wantInFlight(1, 1)
	})
}

// slotEngine runs a number of requests at once, and the rest in order.
type slotEngine struct {
	slots chan struct{}

	mu                     sync.Mutex
	all, mostWaiting, done int
}

func (e *slotEngine) count(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
}

func (e *slotEngine) serve(took time.Duration) {
	time.Sleep(5 * time.Millisecond) // to arrive and be tokenized
	e.count(func() {
		e.all++
		e.mostWaiting = max(e.mostWaiting, e.all-cap(e.slots))
	})
	e.slots <- struct{}{}
	time.Sleep(took)
	<-e.slots
	e.count(func() { e.all, e.done = e.all-1, e.done+1 })
}

func (e *slotEngine) answerAsks(ctx context.Context, replica *Replica, asks <-chan struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-asks:
		}
		var all int
		e.count(func() { all = e.all })
		replica.RecordQueue(EngineQueue{Counted: true, Running: min(all, cap(e.slots)), Waiting: max(all-cap(e.slots), 0)})
		time.Sleep(100 * time.Millisecond)
	}
}

func TestTheLimitKeepsAnEngineFullAndItsQueueShort(t *testing.T) {
	for _, test := range []struct {
		slots int
		took  time.Duration
	}{{1, time.Second}, {4, time.Second}, {256, 5 * time.Second}, {32, 50 * time.Millisecond}} {
		synctest.Test(t, func(t *testing.T) {
			c, engine := newCounter(t, 1, Settings{}), &slotEngine{slots: make(chan struct{}, test.slots)}
			ctx, stop := context.WithCancel(t.Context())
			var running sync.WaitGroup
			asks := c.replicas[0].QueueAsks()
			running.Go(func() { engine.answerAsks(ctx, c.replicas[0], asks) })
			for client := range 5*test.slots + 20 {
				random := rand.New(rand.NewPCG(uint64(client), 1))
				running.Go(func() {
					for ctx.Err() == nil {
						if lease, err := c.Pick(ctx, &Request{Tenant: "a", API: inference.Completions}); err == nil {
							engine.serve(time.Duration((0.5 + random.Float64()) * float64(test.took)))
							lease.Done(answered(1, 0, 1))
						}
					}
				})
			}
			time.Sleep(30 * time.Second)
			engine.count(func() { engine.done, engine.mostWaiting = 0, 0 })
			const answersEach = 100
			time.Sleep(answersEach * test.took)
			engine.count(func() {
				if engine.done < test.slots*answersEach*95/100 || engine.mostWaiting > 2+test.slots/2 {
					t.Errorf("%d slots gave %d answers, with up to %d requests in the engine's queue", test.slots, engine.done, engine.mostWaiting)
				}
			})
			stop()
			running.Wait()
		})
	}
}

func TestFinishedChoicesKeepNobodyWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter(t, 1, Settings{})
		c.saturate(0, 4)
		c.send("a", func(r *Request) { r.Sequences = 1000 })
		c.send("b")
		c.replicas[0].RecordQueue(EngineQueue{Counted: true})
		c.wantInFlight(1)
		time.Sleep(2 * arrivalTime)
		c.replicas[0].RecordQueue(EngineQueue{Counted: true, Running: 1})
		c.wantInFlight(2)
	})
}

func TestAFloodDoesNotLeaveTheTimeoutsToOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := oneSlot(priorities)
		settings.MaxInFlight, settings.QueueTimeout, settings.EngineWait = 6, time.Second, time.Hour
		c := newCounter(t, 1, settings)
		c.saturate(0, 1)
		c.send("fffffffhn")
		time.Sleep(time.Minute)
		c.wantRefused("f queue_timeout")
	})
}

func TestAWaiterFollowsTheFleet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter(t, 2, Settings{Routing: ByPrefix})
		c.saturate(0, 0)
		c.saturate(1, 0)
		c.send("aaa", longPrompt("x"))
		holder := c.next().Target().Endpoint
		endpoints := slices.DeleteFunc(slices.Clone(c.view.Load().endpoints), func(e Endpoint) bool { return e.Replica == holder.Replica })
		c.SetEndpoints(endpoints)
		c.wantInFlight(1, 1)
		c.SetEndpoints(nil)
		c.wantRefused("a no_ready_replica")
	})
}

func TestSaltedMessagesKeepOffALlamaCppThatJoins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter(t, 1, oneSlot(nil))
		c.send("aa", func(r *Request) { r.API, r.TenantSalt = inference.Messages, "salt" })
		c.send("a")
		c.next()
		joined := Endpoint{Replica: c.NewReplica("l", "l"), Models: []Model{{ID: "m"}}, Engine: &EngineInfo{Kind: inference.LlamaCpp}}
		c.SetEndpoints(append(slices.Clone(c.view.Load().endpoints), joined))
		if api := c.next().request.API; api != inference.Completions {
			t.Errorf("llama.cpp got a request of %s", api)
		}
	})
}

func TestAWaitInTheEngineIsNotCountedAsOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter(t, 1, Settings{})
		c.send("ab")
		time.Sleep(100 * assumedTokenGap)
		c.replicas[0].RecordQueue(EngineQueue{Counted: true, Running: 1, Waiting: 1})
		for _, want := range []int{100, 0} {
			lease := c.next()
			lease.Done(Outcome{Cause: "client_gone", Seen: Seen{Worked: true, Before: 100 * assumedTokenGap}})
			if got := lease.request.Record.Tokens.Completion; got != want {
				t.Errorf("%d tokens were counted, want %d", got, want)
			}
		}
	})
}
