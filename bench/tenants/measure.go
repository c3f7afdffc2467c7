package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/app"
	"github.com/warmgate/warmgate/internal/app/demo"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	"github.com/warmgate/warmgate/internal/testkit/flood"
	"github.com/warmgate/warmgate/routing/tenant"
)

const (
	floodFactor = 5
	lightShare  = 0.1 // of the capacity
	// saturating is more open requests than any of the fleets runs at once.
	saturating = 120
)

// A fleet is a kind of engine and the requests that fill it. Each runs short of something else.
type fleet struct {
	name   string
	engine sim.Config
	shape  flood.Shape
}

var fleets = []fleet{
	{"slots", sim.Config{MaxBatch: 6, DecodeStep: 20 * time.Millisecond}, flood.Shape{Prompt: 100, Output: 40}},
	{"unstreamed", sim.Config{MaxBatch: 6, DecodeStep: 20 * time.Millisecond}, flood.Shape{Prompt: 100, Output: 40, Unstreamed: true}},
	{"prefill", sim.Config{PrefillRate: 5000, DecodeStep: 20 * time.Millisecond}, flood.Shape{Prompt: 750, Output: 40}},
	{"cache", sim.Config{Blocks: 256, DecodeStep: 20 * time.Millisecond, PrefillRate: 40_000}, flood.Shape{Prompt: 600, Output: 40}},
	{"documents", sim.Config{MaxBatch: 6, Blocks: 2048, DecodeStep: 20 * time.Millisecond}, flood.Shape{Prompt: 50, Output: 40, Documents: 16, Document: 1500}},
}

type measurement struct {
	capacity float64 // requests a second
	// These are the light tenant's p99 TTFT, in seconds.
	full, flooded, firstComeFull, firstComeFlooded float64

	throughput                float64 // over that of first come first served
	hitRate, firstComeHitRate float64
	shareRatio                float64 // of the work for weights 3 and 1
}

// measure takes a router with one key for first come first served.
func (f fleet) measure(ctx context.Context, length time.Duration, seed uint64) (m measurement, _ error) {
	var failed error
	var mu sync.Mutex
	// Each run has engines and a router of its own.
	send := func(length time.Duration, loads ...flood.Load) []flood.Result {
		results, err := f.run(ctx, flood.Run{Model: demo.Model, WarmUp: length / 8, Length: length, Seed: seed}, loads)
		mu.Lock()
		defer mu.Unlock()
		failed = cmp.Or(failed, err, ctx.Err())
		return results
	}
	calibration := send(length/2, flood.Load{Key: "one", Shape: f.shape, Open: saturating})
	if failed != nil {
		return m, failed
	}
	m.capacity = float64(calibration[0].Answers) / (length / 2).Seconds()
	load := func(key string, share float64) flood.Load {
		return flood.Load{Key: key, Shape: f.shape, Rate: share * m.capacity}
	}
	light := func(key string) flood.Load {
		l := load(key, lightShare)
		l.Unstreamed, l.Documents = false, min(l.Documents, 2)
		return l
	}
	// The tenant of weight 3 has longer answers, so that sharing by requests would not pass.
	heavy := load("three", floodFactor/2.0)
	heavy.Output *= 2

	// Two rounds keep the open sockets within what a process may have.
	var full, flooded, weighted, firstComeFull, firstComeFlooded []flood.Result
	var round sync.WaitGroup
	round.Go(func() { full = send(length, light("light"), load("one", 1)) })
	round.Go(func() { flooded = send(length, light("light"), load("one", floodFactor)) })
	round.Go(func() { weighted = send(length, heavy, load("one", floodFactor/2.0)) })
	round.Wait()
	round.Go(func() { firstComeFull = send(length, light("one"), load("one", 1)) })
	round.Go(func() { firstComeFlooded = send(length, light("one"), load("one", floodFactor)) })
	round.Wait()
	if failed != nil {
		return m, failed
	}
	if flooded[0].Refused+full[0].Refused > 0 {
		return m, errors.New("the light tenant was refused")
	}
	p99 := func(results []flood.Result) float64 { return results[0].TTFT(99).Seconds() }
	m.full, m.flooded, m.firstComeFull, m.firstComeFlooded = p99(full), p99(flooded), p99(firstComeFull), p99(firstComeFlooded)
	var fair, firstCome float64
	fair, m.hitRate = total(flooded)
	firstCome, m.firstComeHitRate = total(firstComeFlooded)
	m.throughput = fair / firstCome
	m.shareRatio = weighted[0].Work() / weighted[1].Work()
	return m, nil
}

// total returns the output tokens, and the percentage of prompt tokens that were cached.
func total(results []flood.Result) (output, hitRate float64) {
	var prompt, cached int
	for _, r := range results {
		output += float64(r.Output)
		prompt += r.Prompt
		cached += r.Cached
	}
	return output, 100 * float64(cached) / float64(prompt)
}

func (f fleet) run(ctx context.Context, run flood.Run, loads []flood.Load) (_ []flood.Result, err error) {
	cfg := config.Default()
	cfg.Listen, cfg.AdminListen, cfg.AdminToken = "127.0.0.1:0", "127.0.0.1:0", "unused"
	cfg.Tenants = map[string]tenant.Rules{"three": {Weight: 3}}
	for i, load := range loads {
		if i == 0 || load.Key != loads[0].Key {
			cfg.APIKeys = append(cfg.APIKeys, config.APIKey{Name: load.Key, Secret: load.Key})
		}
	}
	f.engine.Events = true
	running, err := demo.StartWith(ctx, cfg, app.Options{Log: io.Discard}, false, f.engine)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, running.Router.Shutdown(ctx), running.Close()) }()
	run.URL = "http://" + running.Router.Addr()
	results := run.Send(ctx, loads...)
	for _, r := range results {
		err = cmp.Or(err, r.Err)
	}
	return results, err
}
