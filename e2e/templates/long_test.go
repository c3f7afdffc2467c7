//go:build e2e && linux

package templates

import (
	"errors"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/prompt"
)

// tooManySteps matches the templates that visit every message for each tool result, or every character of the result.
var tooManySteps = regexp.MustCompile(`^(inkling|muse_.*|idefics.|smolvlm)$`)

// The clock stands still here, so a slow machine meets the same limits.
func TestLongChatsStayWithinTheLimits(t *testing.T) {
	session := newLongChat(0, true).at(longTurns)
	dialogue := newLongChat(0, false).at(longTurns)
	for _, j := range publishedJobs() {
		m, err := prompt.Load(j.folder(t))
		check(t, err)
		synctest.Test(t, func(t *testing.T) {
			encoder := m.Encoders(inference.VLLM)[0]
			_, err := encoder.Encode(t.Context(), inference.Chat, session, nil)
			if isRefusal(err) {
				_, err = encoder.Encode(t.Context(), inference.Chat, dialogue, nil)
			}
			if stopped := err != nil && !isRefusal(err); stopped != tooManySteps.MatchString(j.name) {
				t.Errorf("%s: got %v", j.name, err)
			}
		})
	}
}

func isRefusal(err error) bool {
	return errors.Is(err, prompt.ErrUnsupported) && strings.Contains(err.Error(), "refuses")
}

// BenchmarkTurns gives the CPU time of a long chat that the router has not seen, and of each of its last turns.
func BenchmarkTurns(b *testing.B) {
	const nextTurns = 20
	for _, m := range served {
		b.Run(m.name, func(b *testing.B) {
			loaded, err := prompt.Load(m.folder(b))
			check(b, err)
			encoder := loaded.Encoders(inference.SGLang)[0]
			var tokens prompt.Tokens
			encode := func(body []byte) time.Duration {
				start := cpuTime()
				tokens, err = encoder.Encode(b.Context(), inference.Chat, body, tokens.IDs)
				check(b, err)
				return cpuTime() - start
			}
			var first, next time.Duration
			for seed := uint64(0); b.Loop(); seed++ {
				c := newLongChat(seed, !m.noCalls)
				first += encode(c.at(longTurns - nextTurns))
				for turn := longTurns - nextTurns + 1; turn <= longTurns; turn++ {
					next += encode(c.at(turn))
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(len(tokens.IDs)), "tokens")
			b.ReportMetric(first.Seconds()*1000/float64(b.N), "ms/first")
			b.ReportMetric(next.Seconds()*1000/float64(b.N)/nextTurns, "ms/next")
		})
	}
}

// cpuTime is the process's, so it includes the collector's.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
