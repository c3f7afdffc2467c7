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
	metric        string        // Warmgate's counter that this traffic must raise

	// take starts traffic and samples it. The trial ends the traffic afterwards.
	take func(context.Context, *trial) (report.Sample, error)
}

func (m measure) String() string { return m.Name }
