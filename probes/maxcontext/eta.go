package maxcontext

import (
	"fmt"
	"time"
)

// eta estimates the time left, from the rows that this run has measured.
type eta struct {
	jobs        int
	began, last time.Time // of the first row's start, and the latest row's end
	measured    int
}

func (e *eta) begin(now time.Time) {
	if e.began.IsZero() {
		e.began = now
	}
}

func (e *eta) finish(now time.Time, measured bool) {
	e.last = now
	if measured {
		e.measured++
	}
}

// left formats the time left. The rows that are running count as unfinished.
func (e *eta) left(now time.Time, unfinished int) string {
	var left time.Duration
	if e.measured > 0 {
		each := e.last.Sub(e.began) / time.Duration(e.measured)
		left = each*time.Duration(unfinished) - min(now.Sub(e.last), each)
	} else {
		// Until a row ends, each is taken to last as long as the first has so far.
		left = now.Sub(e.began) * time.Duration((unfinished-1)/e.jobs)
	}
	if left < time.Second {
		return ""
	}
	return fmt.Sprintf(" (about %s left)", left.Round(time.Second))
}
