package kvcache

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func second(n int) time.Time { return time.Unix(int64(1000+n), 0) }

// outline has segments of 10 tokens.
func outline(reused int, keys ...Key) Outline {
	return Outline{Keys: keys, Tokens: 10 * len(keys), Reused: reused}
}

func TestWorkingSetCountsASharedPrefixOnceAndEachSessionOnce(t *testing.T) {
	var w WorkingSet
	w.Touch(outline(3, 1, 2, 3), second(0))
	w.Touch(outline(3, 1, 2, 3, 4), second(1))
	w.Touch(outline(3, 1, 5, 6), second(2))
	if got, want := w.Live(second(-1)), (Live{Tokens: 50, Sessions: 1}); got != want {
		t.Errorf("got %+v, want %+v: the end that was used only once is the first to go", got, want)
	}
}

func TestPromptsUsedOnceAreLiveOnlyAfterALiveSession(t *testing.T) {
	var w WorkingSet
	w.Touch(outline(0, 1, 2), second(0))
	w.Touch(outline(3, 3, 4, 5), second(1))
	w.Touch(outline(0, 6), second(2))
	running := outline(0, 7, 8)
	w.Acquire(running, second(2))
	for _, tc := range []struct{ after, tokens, sessions int }{{0, 60, 1}, {1, 20, 0}, {99, 20, 0}} {
		if got := w.Live(second(tc.after)); got != (Live{tc.tokens, tc.sessions}) {
			t.Errorf("%+v: got %+v", tc, got)
		}
	}
	if got := w.MatchLive([]Key{3, 4, 5}); got != 0 || w.Match([]Key{3, 4, 5}) != 3 {
		t.Errorf("%d segments of an old session are live; all should be kept, and none live", got)
	}
}

func TestTrimTakesTheOldestFromItsEndAndNothingInUse(t *testing.T) {
	var w WorkingSet
	w.Acquire(outline(0, 1, 2), second(0))
	w.Touch(outline(0, 3, 4, 5), second(1))
	w.Touch(outline(0, 6), second(2))
	kept := func() []int { return []int{w.Match([]Key{1, 2}), w.Match([]Key{3, 4, 5}), w.Match([]Key{6})} }
	for _, tc := range []struct {
		tokens, before int
		want           []int
	}{{40, 0, []int{2, 1, 1}}, {40, 2, []int{2, 0, 1}}, {0, 0, []int{2, 0, 0}}} {
		w.Trim(tc.tokens, second(tc.before))
		if got := kept(); !slices.Equal(got, tc.want) {
			t.Errorf("%+v: kept %v", tc, got)
		}
	}
}

func TestWorkingSetTotalsFollowItsSegments(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var w WorkingSet
	var running []Outline
	for step := range 3000 {
		now := second(step)
		switch action := random.IntN(5); {
		case action < 2 && len(running) < 8:
			o := Outline{Keys: []Key{0}}
			for range random.IntN(5) {
				o.Keys = append(o.Keys, 4*o.Keys[len(o.Keys)-1]+1+random.Uint64N(3))
			}
			o.Tokens, o.Reused = len(o.Keys)*(1+random.IntN(20)), random.IntN(len(o.Keys)+1)
			w.Acquire(o, now)
			running = append(running, o)
		case action < 4 && len(running) > 0:
			i := random.IntN(len(running))
			w.Release(running[i], now)
			running = slices.Delete(running, i, i+1)
		default:
			w.Trim(random.IntN(2000), second(step-random.IntN(500)))
		}
		live := w.Live(second(step - 40))
		var want WorkingSet
		for _, s := range w.segments {
			want.count(s, +1)
			if s.users > 0 && !s.live {
				t.Fatalf("step %d: a segment in use is not live", step)
			}
		}
		if live != want.live || w.tokens != want.tokens || w.InUse() != want.inUse {
			t.Fatalf("step %d: %+v, %d and %d, want %+v, %d and %d", step, live, w.tokens, w.InUse(), want.live, want.tokens, want.inUse)
		}
	}
	for _, o := range running {
		w.Release(o, second(0))
	}
	w.Trim(0, second(0))
	if len(w.segments) > 0 || w.oldest != nil || w.newest != nil || w.firstLive != nil {
		t.Errorf("%d segments are left", len(w.segments))
	}
}
