package main

import (
	"cmp"
	"context"
	"syscall"
	"time"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/pause"
)

// faultAfter is when, in a batch, its fault begins.
const faultAfter = 4 * time.Second

// A step is one batch of chats.
type step struct {
	name               string
	scale              int
	mustMatchOneRouter bool // the step must reach one router's hit rate at that scale
	control            bool // see mode.needsCluster
	// fault runs during the batch, and repair after it. Such a step has no steady cost to measure.
	fault, repair func(context.Context, *testbed) error
}

// A series is the steps that run on one testbed.
type series struct {
	routers   int
	clustered bool
	steps     []step
}

var plan = []series{
	{1, false, []step{{name: "one router", scale: 1}, {name: "one router", scale: 10}}},
	{3, false, []step{{name: "three, apart", scale: 1, control: true}, {name: "three, apart", scale: 10}}},
	{3, true, []step{
		{name: "three, clustered", scale: 1, mustMatchOneRouter: true},
		{name: "three, clustered", scale: 10, mustMatchOneRouter: true},
		{name: "one is killed", scale: 1, fault: kill, repair: func(ctx context.Context, bed *testbed) error { return bed.routers[0].start(ctx) }},
		{name: "  after it is back", scale: 1, mustMatchOneRouter: true},
		{name: "one is cut off", scale: 1, fault: cutOff, repair: func(_ context.Context, bed *testbed) error { return bed.routers[1].cut(false) }},
		{name: "  after that heals", scale: 1, mustMatchOneRouter: true},
		{name: "all restart in turn", scale: 1, fault: restartAll, repair: func(context.Context, *testbed) error { return nil }},
		{name: "  after that", scale: 1, mustMatchOneRouter: true},
	}},
}

func kill(_ context.Context, bed *testbed) error {
	bed.routers[0].stop(syscall.SIGKILL)
	return nil
}

func cutOff(ctx context.Context, bed *testbed) error {
	r := bed.routers[1]
	if err := r.cut(true); err != nil {
		return err
	}
	return r.await(ctx, "has lost the others", func(s admin.Status) bool {
		return s.Cluster.Members[1].State == cluster.Lost && s.Cluster.Members[2].State == cluster.Lost
	})
}

func restartAll(ctx context.Context, bed *testbed) error {
	for _, r := range bed.routers {
		r.stop(syscall.SIGTERM)
		if err := r.start(ctx); err != nil {
			return err
		}
		pause.For(ctx, 2*time.Second)
	}
	return nil
}

// row is a step's figures. Its costs are means over the routers.
type row struct {
	step
	tally
	gossipRate, heap float64 // bytes a second, and bytes
}

func measure(ctx context.Context, binary string, m mode, hosts []*host) (rows []row, err error) {
	for _, s := range plan {
		bed := &testbed{mode: m, clustered: s.clustered}
		err = bed.start(ctx, binary, hosts[:s.routers])
		for i := 0; i < len(s.steps) && err == nil; i++ {
			var r row
			r, err = bed.take(ctx, s.steps[i])
			rows = append(rows, r)
		}
		bed.close()
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (bed *testbed) take(ctx context.Context, s step) (r row, err error) {
	r.step = s
	if s.fault != nil {
		faulted := make(chan error, 1)
		go func() {
			pause.For(ctx, faultAfter)
			faulted <- s.fault(ctx, bed)
		}()
		r.tally = bed.sendBatch(ctx, s.scale)
		if err := cmp.Or(<-faulted, s.repair(ctx, bed)); err != nil {
			return r, err
		}
		return r, bed.settle(ctx)
	}
	before, beforeErr := bed.mean((*router).gossipBytes)
	started := time.Now()
	r.tally = bed.sendBatch(ctx, s.scale)
	after, afterErr := bed.mean((*router).gossipBytes)
	r.gossipRate = (after - before) / time.Since(started).Seconds()
	r.heap, err = bed.mean(func(r *router) (float64, error) { return r.liveHeap(ctx) })
	return r, cmp.Or(beforeErr, afterErr, err)
}

func (bed *testbed) mean(read func(*router) (float64, error)) (mean float64, err error) {
	for _, r := range bed.routers {
		value, err := read(r)
		if err != nil {
			return 0, err
		}
		mean += value / float64(len(bed.routers))
	}
	return mean, nil
}
