package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/warmgate/warmgate/bench/internal/host"
)

const (
	trialLimit   = 10 * time.Minute
	peakInterval = 10 * time.Millisecond
)

// A trial is one run of a tool, in a fresh process and folder, against a backend of its own.
type trial struct {
	tool    tool
	job     job
	backend *backend

	process atomic.Pointer[host.Process]
	peak    int64 // the most resident bytes of its first process, which is Warmgate's only one
}

// runTrial fails unless the whole job was done.
func (b *bench) runTrial(ctx context.Context, t *trial) error {
	dir, err := os.MkdirTemp(b.dir, t.tool.name)
	if err != nil {
		return err
	}
	server := t.backend.start()
	defer server.Close()

	var output bytes.Buffer
	cmd := t.tool.command(b, server.URL, t.job)
	// None of the user's keys, proxies or settings reach it, and it leaves nothing in their home.
	cmd.Env = append(cmd.Env, "HOME="+dir, "PATH="+os.Getenv("PATH"))
	cmd.Dir = dir
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.WaitDelay = time.Second
	if err := t.await(ctx, b.host, cmd); err != nil {
		return fmt.Errorf("%s: %w\n%s", t.tool.name, err, &output)
	}
	reported, err := t.tool.reported(dir)
	if err == nil {
		served, mostOpen := t.backend.counts()
		err = t.tool.check(t.job, served, reported, mostOpen)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", t.tool.name, err)
	}
	return nil
}

func (t *trial) await(ctx context.Context, h *host.Host, cmd *exec.Cmd) error {
	ctx, cancel := context.WithTimeoutCause(ctx, trialLimit, fmt.Errorf("not done within %s", trialLimit))
	defer cancel()
	exited := make(chan error, 1)
	process, err := h.Start(cmd, func(how error) { exited <- how })
	if err != nil {
		return err
	}
	defer process.Stop()
	t.process.Store(process)
	for tick := time.Tick(peakInterval); ; {
		select {
		case <-tick:
			t.peak = max(t.peak, process.PeakRSS())
		case <-ctx.Done():
			return context.Cause(ctx)
		case how := <-exited:
			if !cmd.ProcessState.Success() {
				return how
			}
			if t.peak == 0 {
				return errors.New("its memory could not be read")
			}
			return nil
		}
	}
}
