package load

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/warmgate/warmgate/probes/internal/traffic"
	"github.com/warmgate/warmgate/probes/result"
)

// logGap is how many progress reports, which come once a second, there are to each line when the output is not a
// terminal.
const logGap = 30

// measure runs a step, and tells the user of it.
func (p *probe) measure(ctx context.Context, name string, o traffic.Options) (result.Measurement, error) {
	live := p.OnTerminal()
	reports := 0
	o.Progress = func(done, total int, left time.Duration) {
		reports++
		if live || reports%logGap == 2 {
			p.Doing("%s: %s", name, soFar(done, total, left))
		}
	}
	m, err := traffic.Run(ctx, p.target, o)
	if err == nil {
		p.Printer.Close()
		p.Say("%s: %s", name, summary(m))
	}
	return m, err
}

func soFar(done, total int, left time.Duration) string {
	text := fmt.Sprintf("%d done", done)
	if total > 0 {
		text = fmt.Sprintf("%d of %d done", done, total)
	}
	if left > 0 {
		text += fmt.Sprintf(", %s left", max(left.Round(time.Second), time.Second))
	}
	return text
}

func summary(m result.Measurement) string {
	text := fmt.Sprintf("%d of %d succeeded", m.Succeeded, m.Offered)
	if m.Sessions != nil && m.Succeeded > 1 {
		text += fmt.Sprintf(", %.1f turns a minute", m.Sessions.TurnsPerMinute)
	}
	if m.TTFT != nil {
		text += fmt.Sprintf(", TTFT p99 %.0f ms", m.TTFT.P99)
	}
	if m.Interrupted {
		return text + "; interrupted"
	} else if len(m.Broke) > 0 {
		return text + "; broke " + strings.Join(m.Broke, ", ")
	}
	return text
}
