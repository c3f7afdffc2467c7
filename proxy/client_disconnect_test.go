package proxy_test

import (
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/warmgate/warmgate/internal/app"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func eachWatcher(t *testing.T, test func(t *testing.T, watcher func(*app.Options))) {
	for name, portable := range map[string]bool{"native": false, "portable": true} {
		t.Run(name, func(t *testing.T) { test(t, func(o *app.Options) { o.PortableWatch = portable }) })
	}
}

func TestHangUpClosesTheEnginesConnection(t *testing.T) {
	eachWatcher(t, func(t *testing.T, watcher func(*app.Options)) {
		// The engine never speaks again, so only the watcher can end these.
		for _, c := range []struct {
			body   string
			faults sim.Faults
		}{{kit.Chat, sim.Faults{Stall: true}}, {kit.ChatStream, sim.Faults{Stall: true}}, {kit.ChatStream, sim.Faults{StallAfter: 2}}} {
			engine := kit.Sim(t, sim.Config{})
			engine.SetFaults(c.faults)
			router := kit.StartReady(t, kit.Config(t, engine.URL()), watcher)
			conn := router.Raw(rawPost(c.body))
			kit.Eventually(t, "the engine holds it", func() bool { return engine.Stats().Stalled == 1 })
			kit.Must(t, conn.Close())
			kit.Eventually(t, "the engine lets go", func() bool { return engine.Stats().Stalled == 0 })
			router.WaitMetric(1, "warmgate_errors_total", `cause="client_gone"`)
			kit.Equal(t, "generations", engine.Stats().Requests, 1)
			kit.Equal(t, "state", router.Replica("a").State, fleet.Ready)
		}
	})
}

func openDescriptors(t *testing.T) int {
	dir, err := os.Open("/dev/fd")
	kit.Must(t, err)
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	kit.Must(t, err)
	return len(names)
}

func TestThousandAbortsLeaveNothingBehind(t *testing.T) {
	eachWatcher(t, func(t *testing.T, watcher func(*app.Options)) {
		engine := kit.Sim(t, sim.Config{DecodeStep: time.Millisecond})
		cfg := kit.Config(t, engine.URL())
		cfg.MaxInFlight = 4 // Some abort in the queue.
		// The router's own questions to the engine would keep connections open.
		cfg.HealthInterval, cfg.HealthTimeout = time.Hour, time.Hour
		router := kit.StartReady(t, cfg, watcher)
		router.WaitIdle()
		goroutines, descriptors := goleak.IgnoreCurrent(), openDescriptors(t)

		var clients sync.WaitGroup
		for seed := range uint64(20) {
			clients.Go(func() {
				random := rand.New(rand.NewPCG(seed, 1))
				for range 50 {
					abortAtRandom(t, router.Addr(), random)
				}
			})
		}
		clients.Wait()

		router.WaitIdle()
		router.WaitMetric(0, "warmgate_client_connections")
		kit.Eventually(t, "the engine is idle", func() bool { return engine.Stats().Running+engine.Stats().Waiting == 0 })
		kit.Eventually(t, "descriptors are back", func() bool { return openDescriptors(t) <= descriptors })
		kit.Eventually(t, "goroutines are back", func() bool { return goleak.Find(goroutines) == nil })
		kit.Equal(t, "ejections", router.Metric("warmgate_ejections_total"), 0)
		router.Post(kit.ChatPath, kit.Chat).OK(t)
	})
}

// abortAtRandom leaves within the head, within the body, before the reply or within it, by FIN or by reset.
func abortAtRandom(t *testing.T, addr string, random *rand.Rand) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Error(err)
		return
	}
	defer conn.Close()
	if random.IntN(2) == 0 {
		_ = conn.(*net.TCPConn).SetLinger(0)
	}
	request := rawPost([]string{kit.Chat, kit.ChatStream}[random.IntN(2)])
	stage := random.IntN(3)
	if stage == 0 {
		request = request[:random.IntN(len(request))]
	}
	if _, err = io.WriteString(conn, request); err == nil && stage == 2 {
		_, err = io.ReadFull(conn, make([]byte, 1+random.IntN(500)))
	}
	if err != nil {
		t.Error(err)
	}
}
