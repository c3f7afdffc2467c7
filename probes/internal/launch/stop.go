package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/metrics/gpu"
)

// stop undoes the launch. ctx only cuts short the wait for GPU memory.
func (r *run) stop(ctx context.Context) (after []gpu.Device, err error) {
	survivors := r.reservation.stopWorkers(r.Grace, r.Say)
	for _, c := range r.children {
		err = errors.Join(err, c.finish())
		if c.answered.Load() && listens(c.address()) {
			err = errors.Join(err, fmt.Errorf("%s still listens on %s, outside its process group: its engine needs a stop line that works", c.name, c.address()))
		}
	}
	// The GPUs stay reserved during the wait, or the next launch's memory would be mistaken for a leak.
	after = r.awaitMemory(ctx)
	return after, errors.Join(err, r.reservation.release(survivors))
}

// abort stops a launch that err has ended, and finds the cause in the finished log.
func (r *run) abort(ctx context.Context, err error) error {
	if _, stopErr := r.stop(ctx); stopErr != nil {
		r.Say("%s: %v", r.deployment.ID(), stopErr)
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		for _, c := range r.children {
			if c.name == failure.Worker && c.cmd != nil {
				failure.explain(readTail(c.logPath), c.line.words, c.cmd.ProcessState)
			}
		}
		failure.Detail = oneLine(r.secrets.hide(failure.Detail))
	}
	return err
}

func (r *run) awaitMemory(ctx context.Context) []gpu.Device {
	ctx, cancel := context.WithTimeout(ctx, r.MemoryWait)
	defer cancel()
	for {
		after := r.read(r.reservation.gpus())
		if !slices.ContainsFunc(after, r.stillInUse) || !pause.For(ctx, pollInterval) {
			return after
		}
	}
}

// stillInUse goes by a GPU's processes where its free memory says nothing.
func (r *run) stillInUse(now gpu.Device) bool {
	at := slices.IndexFunc(r.before, func(then gpu.Device) bool { return then.UUID == now.UUID })
	if at < 0 {
		return false
	}
	then := r.before[at]
	if then.ShowsLeaks() && now.ShowsLeaks() {
		return *now.FreeBytes < *then.FreeBytes
	}
	return len(now.Processes) > len(then.Processes)
}

func listens(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
