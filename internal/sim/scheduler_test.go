package sim

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const ms = time.Millisecond

// testScheduler drives a scheduler in virtual time. A prompt token takes 1 ms, and a decode step 64 ms plus 1 ms for
// each sequence.
type testScheduler struct {
	*Engine

	t    *testing.T
	jobs sync.WaitGroup
}

type outcome struct {
	first, last time.Duration
	cached      int
}

func inVirtualTime(t *testing.T, cfg Config, test func(*testScheduler)) {
	synctest.Test(t, func(t *testing.T) {
		cfg.PrefillRate, cfg.DecodeStep = 1000, 64*ms
		cfg, err := cfg.resolve()
		if err != nil {
			t.Fatal(err)
		}
		r := &testScheduler{Engine: &Engine{cfg: cfg, dialect: dialects[cfg.Engine]}, t: t}
		r.SetFaults(Faults{})
		r.ranks = []*scheduler{newScheduler(cfg, &r.faults, nil)}
		go r.ranks[0].run(t.Context())
		test(r)
		r.jobs.Wait()
		stats := r.Stats()
		equal(t, "sequences and blocks left", stats.Running+stats.Waiting+stats.UsedBlocks, 0)
	})
}

// send submits a prompt. Its outcome may be read after jobs.Wait.
func (r *testScheduler) send(ctx context.Context, tokens []int, limit int) *outcome {
	x := &exchange{Engine: r.Engine, r: new(http.Request)}
	j, err := x.newJob(jobSpec{prompts: []prompt{{tokens: tokens}}, limit: &limit})
	if err == nil {
		err = r.ranks[0].submit(j.sequences)
	}
	if err != nil {
		r.t.Fatal(err)
	}
	o, sent := new(outcome), time.Now()
	r.jobs.Go(func() {
		_ = j.follow(ctx, func(t token) error {
			o.last = time.Since(sent)
			if t.first {
				o.first, o.cached = o.last, j.usage().cached
			}
			return nil
		})
	})
	synctest.Wait()
	return o
}

func (r *testScheduler) expect(outcomes []*outcome, want ...outcome) {
	r.t.Helper()
	r.jobs.Wait()
	for i, o := range outcomes {
		equal(r.t, "outcome", *o, want[i])
	}
}

func repeated(id, n int) []int { return slices.Repeat([]int{id}, n) }

func TestPrefillIsFIFOAndCostsOnlyUncachedTokens(t *testing.T) {
	inVirtualTime(t, Config{}, func(r *testScheduler) {
		ctx := r.t.Context()
		r.expect([]*outcome{r.send(ctx, repeated(1, 160), 1), r.send(ctx, repeated(2, 10), 1), r.send(ctx, repeated(1, 165), 1), r.send(ctx, repeated(1, 160), 1)},
			outcome{160 * ms, 160 * ms, 0},
			outcome{170 * ms, 170 * ms, 0},
			outcome{175 * ms, 175 * ms, 160},
			outcome{191 * ms, 191 * ms, 144}, // its last token is computed again, and that token's block with it
		)
	})
}

func TestDecodeSlowsWithTheBatch(t *testing.T) {
	inVirtualTime(t, Config{}, func(r *testScheduler) {
		ctx := r.t.Context()
		r.expect([]*outcome{r.send(ctx, repeated(1, 1), 4), r.send(ctx, repeated(2, 1), 2)},
			outcome{1 * ms, (1 + 65 + 66 + 65) * ms, 0},
			outcome{2 * ms, (1 + 65 + 66) * ms, 0},
		)
	})
}

func TestAFullBatchMakesTheNextWait(t *testing.T) {
	inVirtualTime(t, Config{MaxBatch: 1}, func(r *testScheduler) {
		ctx := r.t.Context()
		outcomes := []*outcome{r.send(ctx, repeated(1, 1), 3), r.send(ctx, repeated(2, 1), 1)}
		equal(r.t, "stats", r.Stats(), Stats{Running: 1, Waiting: 1, UsedBlocks: 1, PromptTokens: 1})
		r.expect(outcomes, outcome{1 * ms, 131 * ms, 0}, outcome{132 * ms, 132 * ms, 0})
	})
}

func TestACancelledPrefillLetsTheNextStartAndCachesNothing(t *testing.T) {
	inVirtualTime(t, Config{}, func(r *testScheduler) {
		ctx, cancel := context.WithTimeout(r.t.Context(), 10*ms)
		defer cancel()
		r.expect([]*outcome{r.send(ctx, repeated(1, 5000), 1), r.send(r.t.Context(), repeated(1, 100), 1)},
			outcome{}, outcome{110 * ms, 110 * ms, 0})
	})
}

func TestRandomTrafficOnATinyCacheAllEnds(t *testing.T) {
	inVirtualTime(t, Config{BlockSize: 4, Blocks: 16, MaxBatch: 6}, func(r *testScheduler) {
		random := rand.New(rand.NewPCG(1, 2))
		patient := 0
		for range 300 {
			ctx, cancel := r.t.Context(), func() {}
			if random.IntN(3) == 0 {
				ctx, cancel = context.WithTimeout(ctx, time.Duration(random.IntN(2000))*ms)
			} else {
				patient++
			}
			r.t.Cleanup(cancel)
			r.send(ctx, repeated(random.IntN(4), 1+random.IntN(32)), 1+random.IntN(32))
			synctest.Sleep(time.Duration(random.IntN(500)) * ms)
		}
		r.jobs.Wait()
		if s := r.Stats(); s.Finished < patient || s.Finished == 300 || s.Preemptions == 0 || s.CachedTokens == 0 {
			r.t.Errorf("%+v: want at least %d finished, and some cancelled, preempted and cached", s, patient)
		}
	})
}
