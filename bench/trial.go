package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/warmgate/warmgate/bench/internal/host"
	"github.com/warmgate/warmgate/bench/internal/load"
	"github.com/warmgate/warmgate/bench/internal/report"
)

// patience bounds all that a trial does outside its window.
const patience = time.Minute

// A trial takes one sample of one measure, from a fresh proxy, backend and client.
type trial struct {
	contender
	opts    *options
	machine *host.Host
	measure measure
	round   int

	site     site
	backends []*load.Backend // one, or a prefill and a decoder
	process  *host.Process
	client   *load.Client
}

// run leaves nothing behind. If it fails, the error ends with the proxy's last words.
func (t *trial) run(ctx context.Context) (report.Sample, error) {
	dir, err := os.MkdirTemp("", "warmgate-bench-")
	if err != nil {
		return report.Sample{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	log, err := os.Create(filepath.Join(dir, "proxy.log"))
	if err != nil {
		return report.Sample{}, err
	}
	defer func() { _ = log.Close() }()

	sample, err := t.runIn(ctx, dir, log)
	if err != nil && ctx.Err() == nil {
		if output, _ := os.ReadFile(log.Name()); len(output) > 0 {
			err = fmt.Errorf("%w\n%s said:\n%s", err, t.proxy, output[max(0, len(output)-2000):])
		}
	}
	return sample, err
}

// runIn ties all parts to one context, so the first to fail stops the rest and is the cause.
func (t *trial) runIn(ctx context.Context, dir string, log *os.File) (_ report.Sample, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, t.opts.duration+patience, errors.New("timed out"))
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	if err := t.startBackends(ctx, fail); err != nil {
		return report.Sample{}, err
	}
	if t.site, err = newSite(ctx, dir, t.backends[0].Addr()); err != nil {
		return report.Sample{}, err
	}
	if t.site.engine = t.measure.engine; t.split {
		t.site.decoder = t.backends[1].Addr()
	}
	if t.process, err = t.startProxy(log, fail); err != nil {
		return report.Sample{}, err
	}
	defer t.process.Stop()
	defer fail(nil) // hang up first, or the proxy would wait for its clients
	t.client = load.NewClient(t.site.listen, fail)

	if err := awaitReady(ctx, "http://"+t.site.listen+t.proxy.readyPath); err != nil {
		return report.Sample{}, err
	}
	return t.takeChecked(ctx)
}

func (t *trial) startBackends(ctx context.Context, fail func(error)) error {
	if t.measure.engine == "" {
		backend, err := load.StartBackend(ctx, t.measure.tokenInterval, fail)
		t.backends = append(t.backends, backend)
		return err
	}
	roles := []load.Role{load.Converged}
	if t.split {
		roles = load.Pairs[t.measure.engine]
	}
	for _, role := range roles {
		backend, err := role.Start(ctx, fail)
		if err != nil {
			return err
		}
		t.backends = append(t.backends, backend)
	}
	return nil
}

func (t *trial) startProxy(log *os.File, onExit func(error)) (*host.Process, error) {
	path, err := locate(*t.opts.programs[t.proxy.name])
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Path: path, Args: []string{path}, Stdout: log, Stderr: log}
	if err := t.proxy.configure(cmd, t.site); err != nil {
		return nil, err
	}
	return t.machine.Start(cmd, onExit)
}

// takeChecked accepts a sample only if every reply arrived whole and metrics were kept.
func (t *trial) takeChecked(ctx context.Context) (report.Sample, error) {
	confirmMetric, err := t.watchMetric(ctx)
	if err != nil {
		return report.Sample{}, err
	}
	sample, err := t.measure.take(ctx, t)
	if err != nil {
		return report.Sample{}, err
	}
	t.backends[0].EndStreams()
	t.client.Finish()
	if err := context.Cause(ctx); err != nil {
		return report.Sample{}, err
	}
	if t.split {
		err = t.confirmSplit(ctx)
	}
	return sample, errors.Join(err, confirmMetric())
}
