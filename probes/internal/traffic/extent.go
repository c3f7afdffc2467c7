package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"
)

// extent is how much will be sent. What only the server's speed decides is 0.
type extent struct {
	requests int
	span     time.Duration // of sending
}

func (o Options) extent() (extent, error) {
	if err := o.check(); err != nil {
		return extent{}, err
	}
	requests, seconds := o.Requests, o.Duration.Seconds()
	if o.Workload.File != "" {
		held, last, err := o.survey()
		if err != nil {
			return extent{}, err
		}
		requests = held
		if o.Pace.Arrivals == Trace {
			seconds = last
		}
	}
	if rate := o.Pace.Rate; rate > 0 {
		if o.Duration > 0 {
			requests = min(cmp.Or(requests, maxRequests), int(max(1, math.Round(rate*seconds))))
		}
		seconds = float64(requests) / rate
	}
	if seconds > maxSpan.Seconds() {
		return extent{}, errors.New("at that pace, sending would take more than a year")
	}
	return extent{requests, inSeconds(seconds)}, nil
}

// survey reads the whole file. It counts the requests to be sent, and gives the second at which a replay's last is due.
func (o Options) survey() (requests int, last float64, err error) {
	for entry, err := range o.entries() {
		if err != nil {
			return 0, 0, err
		}
		var due float64
		if o.Pace.Arrivals == Trace {
			due = entry.shape.At.Seconds() / o.Pace.Speed
		}
		if requests < cmp.Or(o.Requests, maxRequests) && (o.Duration == 0 || due < o.Duration.Seconds()) {
			requests, last = requests+1, due
		}
	}
	if requests == 0 {
		return 0, 0, fmt.Errorf("%s holds no request", o.Workload.File)
	}
	return requests, last, nil
}

func inSeconds(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
