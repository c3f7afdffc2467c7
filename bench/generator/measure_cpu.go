package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/warmgate/warmgate/routing/tokenizer"

	"github.com/warmgate/warmgate/bench/internal/report"
)

// The window opens once a tool has settled, and closes while it still has requests to prepare.
const (
	cpuConcurrency = 32
	windowMargin   = 2 * cpuConcurrency
	windowRequests = 8 * cpuConcurrency
	tokenInterval  = 10 * time.Millisecond
)

// measureCPU gives both tools probe load's default request.
func (b *bench) measureCPU(ctx context.Context, round int, r *report.Figures) error {
	if err := locate(&b.guidellm); err != nil {
		return err
	}
	countTokens, err := b.writeTokenizer(ctx)
	if err != nil {
		return err
	}
	tools := []tool{warmgate, guidellm}
	if round%2 == 1 {
		slices.Reverse(tools)
	}
	ms := map[string]float64{}
	for _, t := range tools {
		spent, err := b.cpuPerRequest(ctx, t, countTokens)
		if err != nil {
			return err
		}
		ms[t.name] = spent.Seconds() * 1000
		r.Record(report.Figure{Name: "CPU per request: " + t.name, Unit: "ms"}, ms[t.name])
	}
	r.Record(report.Figure{Name: "CPU per request: ratio", Unit: "x", AtMost: 0.2}, ms[warmgate.name]/ms[guidellm.name])
	return nil
}

// cpuPerRequest reads the CPU clocks of all the tool's processes at the start of two requests of one run, so neither
// the tool's start-up nor its final report is counted.
func (b *bench) cpuPerRequest(ctx context.Context, tool tool, countTokens func(string) int) (time.Duration, error) {
	var (
		mu       sync.Mutex
		readings []time.Duration
		failed   error
	)
	t := &trial{tool: tool, job: uniformJob(cpuConcurrency, windowRequests+2*windowMargin, 1024, 128)}
	t.backend = &backend{interval: tokenInterval, countTokens: countTokens, onFirstToken: func(_ context.Context, n int) {
		if tool.warmsUp {
			n--
		}
		if n == windowMargin || n == windowMargin+windowRequests {
			mu.Lock()
			defer mu.Unlock()
			used, err := t.process.Load().CPU()
			readings = append(readings, used)
			failed = errors.Join(failed, err)
		}
	}}
	if err := b.runTrial(ctx, t); err != nil {
		return 0, err
	}
	return (readings[1] - readings[0]) / windowRequests, failed
}

// writeTokenizer gives GuideLLM the simulator's, and returns the backend's way to count with it.
func (b *bench) writeTokenizer(ctx context.Context) (countTokens func(string) int, err error) {
	if out, err := exec.CommandContext(ctx, b.warmgate, "sim", "--write-tokenizer", b.tokenizerDir()).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("write a tokenizer: %w\n%s", err, out)
	}
	tok, err := tokenizer.Load(filepath.Join(b.tokenizerDir(), "tokenizer.json"))
	return func(prompt string) int {
		ids, _ := tok.Append(nil, prompt) // Too few fail the trial's check.
		return len(ids)
	}, err
}
