package maxcontext

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/result"
)

// world is a model of an engine, with no I/O. Its room is at a utilization of 0.98, and is a tenth less at each lower one.
type world struct {
	limit, room int
	suggests    float64 // this share of its room
	reports     float64 // likewise
	keeps       int     // this many tokens for itself, and reports them too
	lenient     bool    // it starts with a context above its room
	headroom    float64 // above this utilization it cannot start
	crashesAt   int     // it dies of a longer prompt
	always      launch.Cause
}

func (w world) launch(s setting, known knownBounds) []record {
	room := w.room * map[float64]int{0.98: 10, 0.95: 9, 0.9: 8}[s.Utilization] / 10
	records, length := []record{{Launch: &s}}, cmp.Or(s.Length, w.limit)
	stop := func(f *launch.Failure) []record { return append(records, record{Stopped: &ending{f}}) }
	switch {
	case w.always != "":
		return stop(&launch.Failure{Cause: w.always})
	case length > w.limit:
		return stop(&launch.Failure{Cause: launch.ContextTooLong, Detail: "it is greater than the derived max_model_len", SuggestedLength: w.limit})
	case w.headroom > 0 && s.Utilization > w.headroom:
		return stop(&launch.Failure{Cause: launch.OutOfMemory})
	case length > room && !w.lenient:
		return stop(&launch.Failure{Cause: launch.ContextTooLong, Detail: fmt.Sprintf("max seq len (%d)", length), SuggestedLength: int(w.suggests * float64(room))})
	}
	rowSpec := result.Subject{EngineVersion: "1.2", Hardware: []string{"H100"}}
	records = append(records, record{Engine: &engineInfo{Subject: rowSpec, Length: length, Capacity: int(w.reports*float64(room)) + w.keeps, BlockSize: block}})
	b := bracket{good: max(known.safe, 128), bad: lower(known.crashesAt, length+1), precision: block, guesses: []int{length}, cautious: known.crashesAt > 0}
	for n, open := b.good, true; open; n, open = b.next() {
		t := &trial{Users: 1, Length: n, Counted: n}
		records = append(records, record{Trial: t})
		if w.crashesAt > 0 && n > w.crashesAt {
			t.Cause = died
			return stop(&launch.Failure{Cause: died})
		}
		b.update(n, n <= room)
		if n > room {
			t.Cause = refused
		}
	}
	return stop(nil)
}

func (w world) measure(ceiling int, earlier *rowEvidence) *rowEvidence {
	s := &search{utilizations: []float64{0.98, 0.95, 0.9}, length: ceiling, ceiling: ceiling}
	if earlier != nil {
		s.seed(earlier)
	}
	records := []record{{Begin: &begin{ModelLimit: s.limit, Ceiling: ceiling}}}
	for !s.over {
		more := w.launch(s.next(), s.known)
		s.update(newRowEvidence(rowInfo{}, "", more).launches[0])
		records = append(records, more...)
	}
	return newRowEvidence(rowInfo{MaxSeqs: 1}, "", append(records, record{End: &ending{s.fault}}))
}

func TestLaunchesAreFew(t *testing.T) {
	const tooLong = " context_too_long, "
	for name, c := range map[string]struct {
		world
		ceiling        int
		launches, want string
	}{
		"it fits":             {world{limit: 8192, room: 90000, reports: 1}, 0, "0.98/0", "success 8192"},
		"a suggestion":        {world{limit: 8192, room: 6400, suggests: 1, reports: 1}, 0, "0.98/0" + tooLong + "0.98/6400", "success 6400"},
		"vLLM's null block":   {world{limit: 8192, room: 6400, suggests: 1, reports: 1, keeps: block}, 0, "0.98/0" + tooLong + "0.98/6400", "success 6400"},
		"a timid suggestion":  {world{limit: 8192, room: 6400, suggests: 0.5, reports: 1}, 0, "0.98/0" + tooLong + "0.98/3200, 0.98/6400", "success 6400"},
		"no suggestion":       {world{limit: 8192, room: 6400, reports: 1}, 0, "0.98/0" + tooLong + "0.98/4096, 0.98/6400, 0.98/6464 context_too_long", "success 6400"},
		"above its pool":      {world{limit: 8192, room: 6400, reports: 1, lenient: true}, 0, "0.98/0", "success 6400"},
		"a hybrid":            {world{limit: 8192, room: 9000, reports: 0.3}, 0, "0.98/0", "success 8192"},
		"no headroom":         {world{limit: 8192, room: 90000, reports: 1, headroom: 0.9}, 0, "0.98/0 out_of_memory, 0.95/0 out_of_memory, 0.9/0", "success 8192"},
		"a ceiling":           {world{limit: 8192, room: 90000, reports: 1}, 2048, "0.98/2048", "success 2048"},
		"a ceiling too high":  {world{limit: 8192, room: 90000, reports: 1}, 9000, "0.98/9000" + tooLong + "0.98/8192", "success 8192"},
		"a gated model":       {world{always: launch.GatedModel}, 0, "0.98/0 gated_model", "blocked 0gated_model"},
		"too few GPUs":        {world{always: launch.TooFewGPUs}, 0, "0.98/0 too_few_gpus", "blocked 0too_few_gpus"},
		"it never gets ready": {world{always: launch.TimedOut}, 0, "0.98/0 timed_out", "fail 0timed_out"},
		"weights too large": {
			world{always: launch.OutOfMemory},
			0,
			"0.98/0 out_of_memory, 0.95/0 out_of_memory, 0.9/0 out_of_memory, 0.9/32768 out_of_memory, 0.9/512 out_of_memory", "blocked 0out_of_memory",
		},
	} {
		row := c.measure(c.ceiling, nil).row()
		kit.Equal(t, name, launches(row), c.launches)
		kit.Equal(t, name, fmt.Sprintf("%s %d%s", row.Status, row.MaxContext, row.Cause), c.want)
		if row.Status == result.ContextSuccess {
			kit.Equal(t, name+": version, hardware and error", fmt.Sprint(row.Subject.EngineVersion, row.Subject.Hardware, row.Error), "1.2[H100]")
		}
	}
}

func TestALaterRowStartsFromAnEarlierAndStillSearchesUpward(t *testing.T) {
	w := world{limit: 131072, room: 104856, suggests: 1, reports: 1}
	earlier := w.measure(0, nil)
	kit.Equal(t, "with the same room", launches(w.measure(0, earlier).row()), "0.98/104856")
	w.room = 379984
	kit.Equal(t, "with more", launches(w.measure(0, earlier).row()), "0.98/104856, 0.98/131072")
	w.room = 90000
	kit.Equal(t, "with less", launches(w.measure(0, earlier).row()), "0.98/104856 context_too_long, 0.98/90000")

	overstated := world{limit: 8192, room: 6400, suggests: 1, reports: 1.1}
	kit.Equal(t, "with room that was of no use", launches(overstated.measure(0, overstated.measure(0, nil)).row()), "0.98/6400")
	fragile := world{limit: 8192, room: 90000, reports: 1, crashesAt: 5000}
	kit.Equal(t, "with a known crash", launches(fragile.measure(0, fragile.measure(0, nil)).row()), "0.9/0")
}

func TestEverySearchEndsAtTheLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	for range 2000 {
		w := world{
			limit: 4096 << random.IntN(7), room: 1000 + random.IntN(300_000), suggests: float64(random.IntN(2)),
			reports: []float64{0, 0.3, 1, 1, 1.5}[random.IntN(5)], lenient: random.IntN(4) == 0, headroom: []float64{0, 0.95, 0.9}[random.IntN(3)],
		}
		if random.IntN(5) == 0 {
			w.suggests, w.crashesAt = 1, 600+random.IntN(w.limit)
		}
		row := w.measure(0, nil).row()
		want := lower(min(w.limit, w.room*map[string]int{"0.98": 10, "0.95": 9, "0.90": 8}[row.Utilization]/10), w.crashesAt)
		tolerance := block
		if w.suggests == 0 && w.reports != 1 && !w.lenient {
			tolerance = max(block, want/launchTolerance)
		}
		if row.Status != result.ContextSuccess || row.MaxContext > want || row.MaxContext < want-tolerance {
			t.Fatalf("%+v: got %s %d, want %d, after %s", w, row.Status, row.MaxContext, want, launches(row))
		}
	}
}

func TestSuggestionsThatNeverFitAreBounded(t *testing.T) {
	s := &search{utilizations: []float64{0.9}, length: 9000}
	for !s.over {
		s.update(&outcome{setting: s.next(), failure: &launch.Failure{Cause: launch.ContextTooLong, SuggestedLength: s.length - 1}})
	}
	kit.Equal(t, "launches", s.launches, maxLaunches)
	kit.Equal(t, "fault", strings.Contains(s.fault.Detail, "after 20 launches"), true)
}
