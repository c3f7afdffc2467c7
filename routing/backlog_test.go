package routing

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func at(seconds float64) time.Time { return epoch.Add(time.Duration(seconds * float64(time.Second))) }

// wantQueued allows for rounding, and for the default rate's small part in a measured one.
func wantQueued(t *testing.T, b *Backlog, seconds float64, want int) {
	t.Helper()
	if got := b.Queued(at(seconds)); math.Abs(float64(got-want)) > 0.02*float64(want) {
		t.Errorf("at %v s: %d tokens queued, want %d", seconds, got, want)
	}
}

func TestUnstreamedWorkAgesInOrder(t *testing.T) {
	var b Backlog
	first, second := b.Add(at(0), defaultRate), b.Add(at(0), defaultRate)
	wantQueued(t, &b, 0, 2*defaultRate)
	wantQueued(t, &b, 1.5, defaultRate/2)
	if b.waits(at(1.5), first) || !b.waits(at(1.5), second) {
		t.Error("only the second should be waiting")
	}
	wantQueued(t, &b, 1, defaultRate/2) // a clock read a little earlier
	b.Add(at(60), 500)
	wantQueued(t, &b, 60, 500)
}

func TestFirstTokenSettlesEarlierWorkAndRestartsLater(t *testing.T) {
	var b Backlog
	unstreamed, streamed, last := b.Add(at(0), 1000), b.Add(at(0), 1000), b.Add(at(0), 3000)
	wantQueued(t, &b, 1, 0)
	b.FirstToken(at(2), streamed)
	if b.waits(at(2), unstreamed) || b.waits(at(2), streamed) || !b.waits(at(2), last) {
		t.Error("only the last should be waiting")
	}
	b.End(at(2), streamed)
	wantQueued(t, &b, 2, 3000)
	wantQueued(t, &b, 3, 2000)
}

func TestEndTakesAwayOnlyItsOwnWork(t *testing.T) {
	var b Backlog
	running, cancelled := b.Add(at(0), defaultRate), b.Add(at(0), 700)
	b.Add(at(0), defaultRate)
	b.End(at(0.5), cancelled)
	b.End(at(0.5), cancelled)
	b.End(at(0.5), Ticket{})
	b.FirstToken(at(0.5), Ticket{})
	wantQueued(t, &b, 0.5, 1.5*defaultRate)
	b.End(at(0.5), running)
	wantQueued(t, &b, 0.5, defaultRate)
	wantQueued(t, &b, 1, defaultRate/2)
}

func TestRateIsLearnedOnAnyEngine(t *testing.T) {
	// Each round is three equal prompts. Its first tokens are pairs of prompt and time, in prompts' worth.
	for name, firstTokens := range map[string][][2]int{
		"in order":        {{0, 1}, {1, 2}, {2, 3}},
		"in one batch":    {{0, 3}, {1, 3}, {2, 3}},
		"in reverse":      {{2, 1}, {1, 2}, {0, 3}},
		"partly streamed": {{2, 3}},
	} {
		for _, rate := range []float64{defaultRate / 100, defaultRate, defaultRate * 100} {
			var b Backlog
			now, each := 0.0, 8000/rate
			for range 50 {
				round := []Ticket{b.Add(at(now), 8000), b.Add(at(now), 8000), b.Add(at(now), 8000)}
				for _, first := range firstTokens {
					b.FirstToken(at(now+float64(first[1])*each), round[first[0]])
				}
				now += 10 * each
			}
			b.Add(at(now), 8000)
			if got := b.Queued(at(now + each/2)); got < 3600 || got > 4400 {
				t.Errorf("%s at %v tokens/s: %d of 8000 tokens left at half time", name, rate, got)
			}
		}
	}
}

func TestLongUnstreamedAnswerDoesNotInflateTheRate(t *testing.T) {
	var b Backlog
	b.Add(at(0), 100_000)
	b.FirstToken(at(61), b.Add(at(60), 2000))
	b.Add(at(70), 4000)
	wantQueued(t, &b, 71, 2000)
}

func TestQueuedStaysWithinTheWorkInFlight(t *testing.T) {
	type flight struct {
		ticket Ticket
		tokens int
	}
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		pace := math.Pow(100, float64(seed%3)-2) // seconds between events
		var b Backlog
		var flights []flight
		now := 0.0
		for range 1000 {
			now += random.ExpFloat64() * pace
			switch i, action := random.IntN(len(flights)+1), random.IntN(3); {
			case i == len(flights) || action == 0:
				n := random.IntN(3) * random.IntN(5000)
				flights = append(flights, flight{b.Add(at(now), n), n})
			case action == 1 && seed%2 == 0:
				b.FirstToken(at(now), flights[i].ticket)
			default:
				b.End(at(now), flights[i].ticket)
				flights = slices.Delete(flights, i, i+1)
			}
			waiting, begun := 0, 0 // only the oldest that waits can be part done
			for _, f := range slices.Backward(flights) {
				if b.waits(at(now), f.ticket) {
					waiting, begun = waiting+f.tokens, f.tokens
				}
			}
			if got := b.Queued(at(now)); got > waiting || got < waiting-begun {
				t.Fatalf("seed %d: %d queued, want %d to %d", seed, got, waiting-begun, waiting)
			}
		}
	}
}

// churn returns a function that takes one request through a backlog with 1,000 in flight.
func churn() func() {
	var b Backlog
	var tickets [1000]Ticket
	now, turn := epoch, 0
	next := func() {
		now, turn = now.Add(time.Millisecond), turn+1
		oldest := &tickets[turn%len(tickets)]
		if turn%2 == 0 {
			b.FirstToken(now, *oldest)
		}
		b.End(now, *oldest)
		*oldest = b.Add(now, 2000)
	}
	for range 2 * len(tickets) {
		next()
	}
	return next
}

func TestBacklogDoesNotAllocateInSteadyState(t *testing.T) {
	next := churn()
	// One long run, since the count for each run is rounded down.
	if n := testing.AllocsPerRun(1, func() {
		for range 10_000 {
			next()
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkBacklogWith1000InFlight(b *testing.B) {
	next := churn()
	for b.Loop() {
		next()
	}
}

// waits reports whether the request's prefill is believed not to be over yet.
func (b *Backlog) waits(now time.Time, t Ticket) bool {
	b.age(now)
	i, ok := b.find(t)
	return ok && i >= b.head
}
