package main

import (
	"cmp"
	"context"
	"syscall"
	"time"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/pause"
)

// faultAfter is when, in a batch, its fault begins.
const faultAfter = 4 * time.Second

// A step is one batch of chats.
type step struct {
	name    string
	scale   int
	held    bool // to one router's hit rate at that scale
	control bool // see mode.needsCluster
	// fault runs beside the batch, and mend after it. Such a step has no steady cost to measure.
	fault, mend func(context.Context, *rig) error
}

// A series is steps on one rig.
type series struct {
	routers   int
	clustered bool
	steps     []step
}

var plan = []series{
	{1, false, []step{{name: "one router", scale: 1}, {name: "one router", scale: 10}}},
	{3, false, []step{{name: "three, apart", scale: 1, control: true}, {name: "three, apart", scale: 10}}},
	{3, true, []step{
		{name: "three, clustered", scale: 1, held: true},
		{name: "three, clustered", scale: 10, held: true},
		{name: "one is killed", scale: 1, fault: kill, mend: func(ctx context.Context, g *rig) error { return g.routers[0].start(ctx) }},
		{name: "  after it is back", scale: 1, held: true},
		{name: "one is cut off", scale: 1, fault: cutOff, mend: func(_ context.Context, g *rig) error { return g.routers[1].cut(false) }},
		{name: "  after that heals", scale: 1, held: true},
		{name: "all restart in turn", scale: 1, fault: restartAll, mend: func(context.Context, *rig) error { return nil }},
		{name: "  after that", scale: 1, held: true},
	}},
}

func kill(_ context.Context, g *rig) error {
	g.routers[0].stop(syscall.SIGKILL)
	return nil
}

func cutOff(ctx context.Context, g *rig) error {
	r := g.routers[1]
	if err := r.cut(true); err != nil {
		return err
	}
	return r.await(ctx, "has lost the others", func(s admin.Status) bool {
		return s.Cluster.Members[1].State == admin.Lost && s.Cluster.Members[2].State == admin.Lost
	})
}

func restartAll(ctx context.Context, g *rig) error {
	for _, r := range g.routers {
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
		g := &rig{mode: m, clustered: s.clustered}
		err = g.start(ctx, binary, hosts[:s.routers])
		for i := 0; i < len(s.steps) && err == nil; i++ {
			var r row
			r, err = g.take(ctx, s.steps[i])
			rows = append(rows, r)
		}
		g.close()
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (g *rig) take(ctx context.Context, s step) (r row, err error) {
	r.step = s
	if s.fault != nil {
		faulted := make(chan error, 1)
		go func() {
			pause.For(ctx, faultAfter)
			faulted <- s.fault(ctx, g)
		}()
		r.tally = g.sendBatch(ctx, s.scale)
		if err := cmp.Or(<-faulted, s.mend(ctx, g)); err != nil {
			return r, err
		}
		return r, g.settle(ctx)
	}
	before, beforeErr := g.mean((*router).gossipBytes)
	started := time.Now()
	r.tally = g.sendBatch(ctx, s.scale)
	after, afterErr := g.mean((*router).gossipBytes)
	r.gossipRate = (after - before) / time.Since(started).Seconds()
	r.heap, err = g.mean(func(r *router) (float64, error) { return r.liveHeap(ctx) })
	return r, cmp.Or(beforeErr, afterErr, err)
}

func (g *rig) mean(read func(*router) (float64, error)) (mean float64, err error) {
	for _, r := range g.routers {
		value, err := read(r)
		if err != nil {
			return 0, err
		}
		mean += value / float64(len(g.routers))
	}
	return mean, nil
}
