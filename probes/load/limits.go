package load

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/probes/internal/traffic"
	"github.com/warmgate/warmgate/probes/result"
)

const (
	// fewestForP99 is where a p99 stops being the slowest request.
	fewestForP99 = 100
	// steadyAnswers is how many answers long a step must be for its start and end to matter little.
	steadyAnswers = 5
)

// limitsOf says what the figures do not show.
func limitsOf(l *result.Load, searched bool) (limits []string) {
	if l.Simulated {
		limits = append(limits, "Simulated engines show that the probe works, and nothing about any real engine")
	}
	note := func(format string, applies func(result.Measurement) bool) {
		var steps []string
		for i, m := range l.Steps {
			if m.Succeeded > 0 && applies(m) {
				steps = append(steps, strconv.Itoa(i+1))
			}
		}
		if len(steps) == 1 {
			limits = append(limits, fmt.Sprintf(format, "step "+steps[0]))
		} else if len(steps) > 1 {
			limits = append(limits, fmt.Sprintf(format, "steps "+strings.Join(steps, ", ")))
		}
	}
	note("In %s, under 100 requests succeeded, so a p99 is only the slowest: raise --requests or --duration", func(m result.Measurement) bool {
		return m.Succeeded < fewestForP99 && !m.EndedEarly
	})
	note("In %s, one answer took over a fifth of the time, so the load was never steady", func(m result.Measurement) bool {
		return m.Seconds*1000 < steadyAnswers*m.E2E.P50 && len(m.Broke) == 0
	})
	note("In %s, the generator could not keep up, so the figures are not the server's alone", func(m result.Measurement) bool { return m.GeneratorBound })
	note("In %s, not every answer had usage, so tokens are unknown", func(m result.Measurement) bool { return m.OutputTokens == nil })
	note("In %s, the chunks of some answers did not show when their tokens were made, so TPOT leaves those out or is unknown", func(m result.Measurement) bool {
		return m.Untimed > 0 && m.OutputTokens != nil
	})
	note("In %s, answers were shorter than asked for", func(m result.Measurement) bool { return m.Short > 0 })
	note("In %s, the server counted no cached tokens, so the hit rate is unknown: vLLM needs --enable-prompt-tokens-details, and SGLang --enable-cache-report", func(m result.Measurement) bool {
		return m.Sessions != nil && m.Sessions.HitRate == nil
	})
	if l.Workload.Kind == traffic.File && (len(l.Steps) > 1 || searched) {
		limits = append(limits, "Every step sends the file from its start, so later steps may find its prompts cached")
	}
	return limits
}
