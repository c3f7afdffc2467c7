package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/sim"
)

const replicas = 6

// rig is fresh engines, and routers before them.
type rig struct {
	mode      mode
	clustered bool
	tokenizer string
	engines   []*sim.Engine
	routers   []*router
}

func (g *rig) start(ctx context.Context, binary string, hosts []*host) (err error) {
	if g.tokenizer, err = os.MkdirTemp("", "bench-cluster"); err != nil {
		return err
	}
	if err := sim.WriteTokenizer(g.tokenizer); err != nil {
		return err
	}
	args := []string{binary, "serve", "--routing", g.mode.routing, "--tokenizer", g.tokenizer, "--log-level", "error", "--shutdown-delay", "1s"}
	for range replicas {
		engine, err := sim.Start(hubAddress+":0", sim.Config{Engine: g.mode.engine, Events: true, PrefillRate: 100_000, DecodeStep: 5 * time.Millisecond})
		if err != nil {
			return err
		}
		g.engines, args = append(g.engines, engine), append(args, "--backend", engine.URL())
	}
	key := make([]byte, 32)
	rand.Read(key)
	for _, h := range hosts {
		r := &router{host: h, args: slices.Clone(args), secret: base64.StdEncoding.EncodeToString(key)}
		g.routers = append(g.routers, r)
		if g.clustered {
			r.args = append(r.args, "--cluster-listen", h.gossip()+gossipPort, "--join", hosts[0].gossip(), "--join", hosts[1].gossip())
		}
		if err := r.start(ctx); err != nil {
			return err
		}
	}
	return g.settle(ctx)
}

// settle waits until the cluster is whole and every replica is routed to as asked.
func (g *rig) settle(ctx context.Context) error {
	// Routers that are apart take TensorRT-LLM's events from one another, and may never attest it.
	mayAttest := g.clustered || len(g.routers) == 1 || g.mode.engine != "trtllm"
	for _, r := range g.routers {
		err := r.await(ctx, "has settled", func(s admin.Status) bool {
			if g.clustered && (len(s.Cluster.Members) != len(g.routers) || slices.ContainsFunc(s.Cluster.Members, func(m admin.Member) bool { return !m.InSync })) {
				return false
			}
			return !slices.ContainsFunc(s.Replicas, func(r admin.Replica) bool { return r.Cache == nil || mayAttest && r.Cache.Routing != g.mode.routing })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *rig) close() {
	for _, r := range g.routers {
		r.stop(syscall.SIGKILL)
	}
	for _, engine := range g.engines {
		_ = engine.Close() // Nothing is left to measure.
	}
	_ = os.RemoveAll(g.tokenizer)
}
