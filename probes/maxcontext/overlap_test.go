package maxcontext

import (
	"fmt"
	"testing"
	"time"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/internal/client"
)

// stream has a prompt of 1,000 tokens, and a token every 20 ms within each span of steps.
func stream(spans ...[2]int64) request {
	r := request{Usage: client.Usage{Prompt: 1000}}
	for _, span := range spans {
		for at := span[0]; at < span[1]; at++ {
			r.Arrivals = append(r.Arrivals, at*20_000)
		}
	}
	r.Usage.Completion = len(r.Arrivals)
	return r
}

func TestOnlyStreamsThatGenerateAtOnceCount(t *testing.T) {
	type span = [2]int64
	whole := stream(span{50, 51})
	for name, c := range map[string]struct {
		streams []request
		want    string
	}{
		"in step":            {[]request{stream(span{1, 101}), stream(span{1, 101})}, "1104 "},
		"staggered":          {[]request{stream(span{1, 101}), stream(span{65, 165})}, "1072 "},
		"paused for prefill": {[]request{stream(span{1, 2}, span{90, 189}), stream(span{89, 189})}, "1104 "},
		"in turn":            {[]request{stream(span{1, 101}), stream(span{102, 202})}, "0 served_in_turn"},
		"a slow prefill":     {[]request{stream(span{200, 300}), stream(span{400, 500})}, "0 answers_too_brief"},
		"a quick answer":     {[]request{stream(span{1, 11}), stream(span{12, 22})}, "0 answers_too_brief"},
		"not streamed":       {[]request{whole, whole}, "0 answers_too_brief"},
		"pre-empted":         {[]request{stream(span{1, 101}), stream(span{1, 25}, span{102, 178})}, "1024 preempted"},
		"back just in time":  {[]request{stream(span{1, 101}), stream(span{1, 25}, span{99, 175})}, "1024 preempted"},
		"displaced":          {[]request{stream(span{1, 10}, span{150, 241}), stream(span{20, 120})}, "0 preempted"},
	} {
		held, cause, _ := overlap(c.streams, block)
		kit.Equal(t, name, fmt.Sprint(held, " ", cause), c.want)
	}
}

func TestEstimatorLandsWithinItsSlack(t *testing.T) {
	for _, long := range []int{0, 1, 5} {
		// The first few words are two tokens each.
		count := func(filler int) int { return 70 + filler + filler/len(words)*long + min(filler%len(words), long) }
		r, plausible := newEstimator(count(0), count(calibrationRounds*len(words)))
		kit.Equal(t, "plausible", plausible, true)
		for tokens := 100; tokens < 1<<20; tokens += 9973 {
			filler := r.filler(tokens)
			if got := count(filler); got < r.predict(filler)-r.slack() || got < tokens-long-1 || got > tokens+long {
				t.Fatalf("with %d long words, a prompt for %d tokens has %d", long, tokens, got)
			}
		}
	}
}

func TestTimeLeft(t *testing.T) {
	at := func(minutes int64) time.Time { return time.Unix(60*minutes, 0) }
	p := eta{jobs: 1}
	p.begin(at(0))
	kit.Equal(t, "in the first row", p.left(at(2), 4), " (about 6m0s left)")
	p.finish(at(10), true)
	p.finish(at(10), false)
	kit.Equal(t, "after it, and one that was deferred", p.left(at(13), 2), " (about 17m0s left)")
	kit.Equal(t, "in a slow row", p.left(at(60), 2), " (about 10m0s left)")
}
