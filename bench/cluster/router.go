package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/warmgate/warmgate/bench/internal/fetch"
	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/pause"
)

const (
	frontPort, adminPort, gossipPort = ":8080", ":8081", ":7946"
	// routerTimeout bounds a router's start, the forming of a cluster, and one request.
	routerTimeout = time.Minute
)

// router is a process, and a load balancer's view of it.
type router struct {
	*host
	args    []string
	secret  string // the cluster's key and the admin token
	process *exec.Cmd

	inRotation atomic.Bool
	kills      atomic.Int64
}

// start puts the router in rotation as soon as it says that it is ready, as a load balancer would.
func (r *router) start(ctx context.Context) error {
	r.process = r.command(append(slices.Clone(r.args), "--listen", r.front()+frontPort, "--admin-listen", r.front()+adminPort)...)
	r.process.Env = []string{"WARMGATE_CLUSTER_KEY=" + r.secret, "WARMGATE_ADMIN_TOKEN=" + r.secret}
	r.process.Stderr = os.Stderr
	if err := r.process.Start(); err != nil {
		r.process = nil
		return err
	}
	err := r.await(ctx, "is ready", func(s admin.Status) bool { return s.Ready })
	r.inRotation.Store(err == nil)
	return err
}

func (r *router) stop(signal syscall.Signal) {
	if r.process == nil {
		return
	}
	r.inRotation.Store(false)
	if signal == syscall.SIGKILL {
		r.kills.Add(1)
	}
	_ = r.process.Process.Signal(signal) // If it has died, its requests have shown that.
	_ = r.process.Wait()
	r.process = nil
}

func (r *router) await(ctx context.Context, what string, holds func(admin.Status) bool) error {
	ctx, cancel := context.WithTimeout(ctx, routerTimeout)
	defer cancel()
	client, err := admin.NewClient(r.front()+adminPort, r.secret)
	if err != nil {
		return err
	}
	for pause.For(ctx, 50*time.Millisecond) {
		if status, err := client.Status(ctx); err == nil && holds(status) {
			return nil
		}
	}
	return fmt.Errorf("waiting until router %d %s: %w", r.number, what, ctx.Err())
}

// liveHeap returns the bytes that survive a garbage collection.
func (r *router) liveHeap(ctx context.Context) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, routerTimeout)
	defer cancel()
	heap, err := fetch.LiveHeap(ctx, r.front()+adminPort, r.secret)
	return float64(heap), err
}

// chat returns the reply to one turn.
func (r *router) chat(ctx context.Context, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, routerTimeout)
	defer cancel()
	return fetch.Post(ctx, "http://"+r.front()+frontPort+"/v1/chat/completions", body)
}
