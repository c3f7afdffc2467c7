package main

import (
	"context"
	"time"

	"github.com/warmgate/warmgate/bench/internal/report"
)

// cpuTarget applies to every CPU measure.
var cpuTarget = report.Target{MaxRatio: 1.5}

// A measure is one kind of traffic and the figure that is taken under it.
type measure struct {
	report.Measure
	tokenInterval time.Duration // the backend's pace, or zero for whole replies
	engine        string        // whose requests are split, if any
	metric        string        // Warmgate's counter that this traffic must raise

	// take starts traffic and samples it. The trial ends the traffic afterwards.
	take func(context.Context, *trial) (report.Sample, error)
}

func (m measure) String() string { return m.Name }

// A contender is one row of a measure's result.
type contender struct {
	row   string
	proxy proxy
	split bool // it is in front of a prefill and a decoder
}

// contenders leaves out the proxies that cannot do what m measures.
func (m measure) contenders(proxies []proxy) (list []contender) {
	for _, p := range proxies {
		switch {
		case m.engine == "":
			list = append(list, contender{p.name, p, false})
		case p.name == report.Subject:
			list = append(list, contender{converged, p, false}, contender{p.name, p, true})
		}
	}
	return list
}

func (c contender) String() string { return c.row }
