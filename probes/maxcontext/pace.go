package maxcontext

import (
	"fmt"
	"time"
)

// eta estimates the time left, from the rows that this run has measured.
type pace struct {
	jobs        int
	began, last time.Time // of the first row's start, and the latest row's end
	measured    int
}

func (p *pace) begin(now time.Time) {
	if p.began.IsZero() {
		p.began = now
	}
}

func (p *pace) finish(now time.Time, measured bool) {
	p.last = now
	if measured {
		p.measured++
	}
}

// left formats the time left. The rows that are running count as unfinished.
func (p *pace) left(now time.Time, unfinished int) string {
	var left time.Duration
	if p.measured > 0 {
		each := p.last.Sub(p.began) / time.Duration(p.measured)
		left = each*time.Duration(unfinished) - min(now.Sub(p.last), each)
	} else {
		// Until a row ends, each is taken to last as long as the first has so far.
		left = now.Sub(p.began) * time.Duration((unfinished-1)/p.jobs)
	}
	if left < time.Second {
		return ""
	}
	return fmt.Sprintf(" (about %s left)", left.Round(time.Second))
}
