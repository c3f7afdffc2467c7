package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/sim"
)

const replicas = 6

// testbed is a set of fresh engines, with routers in front of them.
type testbed struct {
	mode      mode
	clustered bool
	dir       string // holds the tokenizer and the routers' state
	engines   []*sim.Engine
	routers   []*router
}

func (bed *testbed) start(ctx context.Context, binary string, hosts []*host) (err error) {
	if bed.dir, err = os.MkdirTemp("", "bench-cluster"); err != nil {
		return err
	}
	if err := sim.WriteTokenizer(bed.dir); err != nil {
		return err
	}
	args := []string{binary, "serve", "--routing", bed.mode.routing, "--tokenizer", bed.dir, "--log-level", "error", "--shutdown-delay", "1s"}
	for range replicas {
		engine, err := sim.Start(hubAddress+":0", sim.Config{Engine: bed.mode.engine, Events: true, PrefillRate: 100_000, DecodeStep: 5 * time.Millisecond})
		if err != nil {
			return err
		}
		bed.engines = append(bed.engines, engine)
		args = append(args, "--backend", engine.URL())
	}
	key := make([]byte, 32)
	rand.Read(key)
	for _, h := range hosts {
		r := &router{host: h, args: slices.Clone(args), secret: base64.StdEncoding.EncodeToString(key)}
		r.args = append(r.args, "--state-dir", filepath.Join(bed.dir, "state-"+h.front()))
		bed.routers = append(bed.routers, r)
		if bed.clustered {
			r.args = append(r.args, "--cluster-listen", h.gossip()+gossipPort, "--join", hosts[0].gossip(), "--join", hosts[1].gossip())
		}
		if err := r.start(ctx); err != nil {
			return err
		}
	}
	return bed.settle(ctx)
}

// settle waits until the cluster is complete and every replica has the mode's routing.
func (bed *testbed) settle(ctx context.Context) error {
	// Reading TensorRT-LLM's events drains them, so unclustered routers each see only a part and may never attest a
	// replica.
	mayAttest := bed.clustered || len(bed.routers) == 1 || bed.mode.engine != "trtllm"
	for _, r := range bed.routers {
		err := r.await(ctx, "has settled", func(s admin.Status) bool {
			if bed.clustered && (len(s.Cluster.Members) != len(bed.routers) || slices.ContainsFunc(s.Cluster.Members, func(m cluster.Member) bool { return !m.InSync })) {
				return false
			}
			return !slices.ContainsFunc(s.Replicas, func(r admin.Replica) bool { return r.Cache == nil || mayAttest && r.Cache.Routing != bed.mode.routing })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (bed *testbed) close() {
	for _, r := range bed.routers {
		r.stop(syscall.SIGKILL)
	}
	for _, engine := range bed.engines {
		_ = engine.Close() // Nothing is left to measure.
	}
	_ = os.RemoveAll(bed.dir)
}
