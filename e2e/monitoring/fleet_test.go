//go:build e2e && linux

package monitoring

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

type router struct{ door, admin string }

// fleet is a cluster of router processes before simulated engines. Each model is there to move some of the metrics.
type fleet struct {
	binary  string
	routers []router
}

func startFleet(t *testing.T) fleet {
	dir := t.TempDir()
	f := fleet{binary: filepath.Join(dir, "warmgate")}
	run(t, "", "go", "build", "-o", f.binary, "../../cmd/warmgate")
	run(t, "", "cc", "-shared", "-fPIC", "-o", filepath.Join(dir, "libnvidia-ml.so.1"), "../../metrics/gpu/testdata/nvml.c")
	kit.Must(t, sim.WriteTokenizer(dir))

	engine := func(model string, cfg sim.Config, faults sim.Faults) string {
		cfg.Models, cfg.DecodeStep = []string{model}, 5*time.Millisecond
		e := kit.Sim(t, cfg)
		e.SetFaults(faults)
		return e.URL()
	}
	var none sim.Faults
	command := []string{
		f.binary, "serve", "--tokenizer", dir, "--gpu-metrics", "--max-in-flight=1", "--health-failures=1000", "--log-level=warn",
		"--backend", engine("org/whole-1.5", sim.Config{Events: true}, none),
		"--backend", engine("org/whole-1.5", sim.Config{Events: true}, none) + ",weight=2",
		"--prefill", engine("split", sim.Config{Events: true, Role: "prefill"}, none),
		"--decode", engine("split", sim.Config{Role: "decode"}, none),
		"--backend", "dns+" + strings.Replace(engine("eventless", sim.Config{}, none), "127.0.0.1", "localhost", 1),
		"--backend", engine("broken", sim.Config{}, sim.Faults{Status: http.StatusServiceUnavailable}),
		"--backend", engine("broken", sim.Config{}, sim.Faults{CutAfter: 3}),
		"--backend", engine("spare", sim.Config{}, none) + ",name=spare",
	}
	env := []string{"LD_LIBRARY_PATH=" + dir, "WARMGATE_ADMIN_TOKEN=" + kit.AdminToken, "WARMGATE_API_KEYS=a:secret-0,b:secret-1"}
	gossip := []string{kit.UnusedAddr(t), kit.UnusedAddr(t)}
	for _, address := range gossip {
		r := router{kit.UnusedAddr(t), kit.UnusedAddr(t)}
		start(t, env, slices.Concat(command, []string{"--listen", r.door, "--admin-listen", r.admin, "--cluster-listen", address, "--join", gossip[0]})...)
		await(t, r.attested)
		f.routers = append(f.routers, r)
	}
	return f
}

func (r router) attested() error {
	var status admin.Status
	if err := getJSON("http://"+r.admin+"/api/v1/status", &status); err != nil {
		return err
	}
	exact := 0
	for _, replica := range status.Replicas {
		if replica.Cache != nil && replica.Cache.Routing == "exact" {
			exact++
		}
	}
	if exact < 3 {
		return fmt.Errorf("%d of the 3 replicas with events are attested", exact)
	}
	return nil
}

// drain takes a replica out of service.
func (f fleet) drain(t *testing.T, name string) {
	t.Setenv("WARMGATE_ADMIN_TOKEN", kit.AdminToken)
	run(t, "", f.binary, "drain", name, "--admin", "http://"+f.routers[0].admin)
}

// chat keeps clients streaming through every router, as two tenants, until the test ends. Its fields go into each body.
func (f fleet) chat(t *testing.T, clients int, fields string) {
	var all sync.WaitGroup
	t.Cleanup(all.Wait)
	for i := range clients * len(f.routers) {
		door, random := f.routers[i%len(f.routers)].door, rand.New(rand.NewPCG(1, uint64(i)))
		all.Go(func() {
			for pace := time.Tick(100 * time.Millisecond); t.Context().Err() == nil; <-pace {
				body := fmt.Sprintf(`{%s,"max_tokens":24,"stream":true,"stream_options":{"include_usage":true},"messages":[{"role":"user","content":"%s%d"}]}`,
					fields, strings.Repeat("Tell me more. ", 40), random.Int())
				request, _ := http.NewRequest(http.MethodPost, "http://"+door+kit.ChatPath, strings.NewReader(body)) // The URL is well formed.
				request.Header.Set("Content-Type", "application/json")
				request.Header.Set("Authorization", fmt.Sprint("Bearer secret-", i%2))
				// Some are meant to fail, and the metrics say which did.
				if reply, err := http.DefaultClient.Do(request); err == nil {
					_, _ = io.Copy(io.Discard, reply.Body)
					_ = reply.Body.Close()
				}
			}
		})
	}
}
