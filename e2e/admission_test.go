//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/load"
	"github.com/warmgate/warmgate/probes/result"
)

// Eight sessions run on two replicas that each have room for two. A miss takes seconds, and a hit a fraction of one.
const (
	openSessions  = 8
	sessionTurns  = 8
	sharedPrefix  = 64
	firstPrompt   = 1100
	addedEachTurn = 24
	answerTokens  = 4
	twoSessions   = 3072
)

// TestAdmissionVLLM sends the same number of turns with and without holding, and waits for every one of them.
func TestAdmissionVLLM(t *testing.T) {
	buildWarmgate(t)
	file := writeGrowingSession(t)
	spec := vllm.withArgs("--num-gpu-blocks-override", strconv.Itoa(twoSessions/32+1))
	engines := startEngines(t, spec, spec)

	// Each run is compared with its neighbour. A steady change in the machine's speed cannot favour holding in both pairs.
	holds := []string{"5m", "0", "0", "5m"}
	var steps []result.Measurement
	for _, hold := range holds {
		t.Run("max-hold "+hold, func(t *testing.T) {
			r := startRouter(t, engines, "--tokenizer", installed(t, "model"), "--max-hold", hold)
			r.awaitExact(t, engines...)
			step := replaySessions(t, r, file)
			t.Logf("%.1f turns a minute, hit rate %.0f%%, TTFT %.1f s on average and %.1f s at most",
				step.Sessions.TurnsPerMinute, 100**step.Sessions.HitRate, step.TTFT.Mean/1000, step.TTFT.Max/1000)
			steps = append(steps, step)
		})
	}
	if len(steps) != len(holds) {
		return // A run has failed, or was not chosen.
	}
	for _, pair := range [][2]int{{0, 1}, {3, 2}} {
		with, without := steps[pair[0]].Sessions, steps[pair[1]].Sessions
		if with.TurnsPerMinute <= without.TurnsPerMinute || *with.HitRate < 2**without.HitRate {
			t.Errorf("want more turns a minute in run %d than in run %d, and twice the hit rate", pair[0]+1, pair[1]+1)
		}
	}
}

func replaySessions(t *testing.T, r *router, file string) result.Measurement {
	const turns = openSessions * sessionTurns
	setup, err := probes.NewSetup(t.TempDir())
	must(t, err)
	setup.Model, setup.Config.BackendKey, setup.RequestTimeout = model, r.alice.key, probes.LoadRequestTimeout
	outcome, err := load.Run(t.Context(), setup, load.Options{
		URL: r.alice.url, Sessions: file, Workload: result.Workload{PrefixTokens: sharedPrefix},
		Concurrencies: []int{openSessions}, Requests: turns,
	})
	must(t, err)
	if len(outcome.Steps) != 1 || outcome.Steps[0].Succeeded != turns || outcome.Steps[0].Short > 0 {
		t.Fatalf("want %d whole answers: %s: %+v", turns, outcome.Reason, outcome.Steps)
	}
	return outcome.Steps[0]
}

// writeGrowingSession returns the path of a file with one session, each turn of which adds to the one before.
func writeGrowingSession(t *testing.T) string {
	turns := []params{{"input_length": firstPrompt, "output_length": answerTokens}}
	for parent := range sessionTurns - 1 {
		common := firstPrompt + parent*addedEachTurn
		turns = append(turns, params{
			"think_ms": 1000, "input_length": common + addedEachTurn, "output_length": answerTokens, "parent": parent, "common": common,
		})
	}
	line, err := json.Marshal(params{"turns": turns})
	must(t, err)
	path := filepath.Join(t.TempDir(), "sessions.jsonl")
	must(t, os.WriteFile(path, line, 0o600))
	return path
}
