package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// An engine binds its ports minutes after they are picked. So they are picked below the range that the system gives to
// outgoing connections, and below Kubernetes' node ports.
const firstPort, portCount = 20000, 10000

var errBusy = errors.New("the GPUs are busy")

// reserve takes ports and GPUs for all of d's workers at once, so that two launches never each hold half.
func (l *Launcher) reserve(ctx context.Context, d plan.Deployment) (*reservation, error) {
	me, err := Self()
	if err != nil {
		return nil, err
	}
	tempDir, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	r := &reservation{ledger: l.Ledger}
	r.record = record{
		Version: recordVersion, ID: "warmgate-" + strings.ToLower(rand.Text()[:12]), Deployment: d.ID(), Owner: me, TempDir: tempDir,
	}
	backoff := pause.Backoff{Min: pollInterval, Max: 2 * time.Second}
	for try := 0; ctx.Err() == nil; try++ {
		pool, err := l.pool(d)
		if err != nil {
			return nil, err
		}
		r.holding.ID, err = l.Ledger.Hold(holdingKind, func(held []ledger.Holding) (_ string, err error) {
			if r.Workers, err = assign(d, pool, held, me); err == nil {
				r.holding.Record, err = r.encode()
			}
			return r.holding.Record, err
		})
		if !errors.Is(err, errBusy) {
			return r, err
		}
		if try == 0 {
			l.Say("%s: waiting for GPUs that other launches hold", d.ID())
		}
		// The process that holds the GPUs may have died since the last try.
		if err := stopOrphans(l.Ledger, l.Grace, l.Say); err != nil {
			return nil, err
		}
		backoff.Wait(ctx)
	}
	return nil, ctx.Err()
}

// assign picks each worker's GPUs and ports from those that no other launch on this host has reserved.
func assign(d plan.Deployment, pool []string, held []ledger.Holding, me Process) (workers []workerRecord, err error) {
	free, each := slices.Clone(pool), 0
	if len(pool) > 0 {
		each = max(d.Profile.TensorParallel, 1)
	}
	taken := map[int]bool{}
	for _, h := range held {
		other, err := decode(h)
		if err != nil {
			return nil, err
		}
		if other.Owner.Host != me.Host || other.Owner.Boot != me.Boot {
			continue
		}
		for _, w := range other.Workers {
			free = slices.DeleteFunc(free, func(id string) bool { return slices.Contains(w.GPUs, id) })
			for _, port := range w.Ports {
				taken[port] = true
			}
		}
	}
	if len(free) < each*d.Topology.Workers() {
		return nil, errBusy
	}
	for i, s := range workerSpecs(d.Topology) {
		w := workerRecord{Name: s.name, GPUs: slices.Clone(free[i*each : (i+1)*each])}
		for p := range w.Ports {
			if w.Ports[p], err = takePort(taken); err != nil {
				return nil, err
			}
		}
		workers = append(workers, w)
	}
	return workers, nil
}

// takePort finds a free port. It starts at a random one, to avoid colliding with probes that use another ledger.
func takePort(taken map[int]bool) (int, error) {
	from := mathrand.N(portCount)
	err := errors.New("launches hold them all")
	for i := range portCount {
		port := firstPort + (from+i)%portCount
		if taken[port] {
			continue
		}
		taken[port] = true
		var listener net.Listener
		if listener, err = net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port))); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("no port is free from %d to %d: %w", firstPort, firstPort+portCount-1, err)
}
