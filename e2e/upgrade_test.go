//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// lastRelease is the commit whose routers must be able to share a cluster with this one's.
const lastRelease = "5c7b385"

func buildLastRelease(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	const script = `git -C .. archive "$1" | tar -x -C "$2" && cd "$2" && go build -o warmgate ./cmd/warmgate`
	if output, err := exec.Command("sh", "-c", script, "sh", lastRelease, dir).CombinedOutput(); err != nil {
		t.Fatalf("building %s, which needs the repository's history: %v\n%s", lastRelease, err, output)
	}
	return filepath.Join(dir, "warmgate")
}

// The engines are simulated, since only what the routers tell each other is under test.
func TestClusterWithTheLastRelease(t *testing.T) {
	flags := []string{"--routing", "prefix"}
	sims, engines := map[string]*sim.Engine{}, map[string]*engine{}
	for _, name := range []string{"a", "b", "c"} {
		sims[name] = kit.Sim(t, sim.Config{APIKey: engineKey})
		engines[name] = &engine{process: &process{name: name}}
		flags = append(flags, "--backend", sims[name].URL()+",name="+name)
	}
	gossip := freeAddress(t)
	old := launchProgram(t, buildLastRelease(t), append(flags, "--cluster-listen", gossip)...)
	current := launchRouter(t, slices.Concat(flags, sharedCache, []string{"--cluster-listen", freeAddress(t), "--join", gossip})...)
	awaitStatus := func(t *testing.T, path, want string) {
		t.Helper()
		for _, r := range []*router{old, current} {
			r.await(t, time.Minute, func() error {
				if status := r.admin.fetch(t, http.MethodGet, "/api/v1/status", "").body; status.Get(path).String() != want {
					return fmt.Errorf("want %q at %s, have %s", want, path, status.Raw)
				}
				return nil
			})
		}
	}
	const inSync, stateOfC = "cluster.members.#(in_sync==true)#|#", `replicas.#(name=="c").state`
	for _, r := range []*router{old, current} {
		r.awaitReady(t, []*engine{engines["a"], engines["b"], engines["c"]})
	}
	awaitStatus(t, inSync, "2")

	for name, pair := range map[string][2]*router{"old to new": {old, current}, "new to old": {current, old}} {
		from, to := pair[0], pair[1]
		t.Run(name+"/load", func(t *testing.T) {
			for _, s := range sims {
				s.SetFaults(sim.Faults{Stall: true})
				defer s.SetFaults(sim.Faults{})
			}
			ctx, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			for range sims {
				go func() { _, _ = from.alice.try(ctx, http.MethodPost, kit.ChatPath, kit.Chat) }() // It ends by being cancelled.
			}
			for _, e := range engines {
				to.awaitStatus(t, e, "peer_in_flight", "1")
			}
			hangUp()
			for _, e := range engines {
				to.awaitStatus(t, e, "peer_in_flight", "0")
			}
		})
		t.Run(name+"/drain", func(t *testing.T) {
			from.admin.fetch(t, http.MethodPost, "/api/v1/replicas/a/drain", "").ok(t)
			to.awaitState(t, engines["a"], "draining")
			from.admin.fetch(t, http.MethodDelete, "/api/v1/replicas/a/drain", "").ok(t)
			to.awaitState(t, engines["a"], "ready")
		})
		t.Run(name+"/removal", func(t *testing.T) {
			from.admin.fetch(t, http.MethodDelete, "/api/v1/replicas/c", "").ok(t)
			awaitStatus(t, stateOfC, "")
			current.admin.fetch(t, http.MethodPost, "/api/v1/replicas/c/restore", "").ok(t)
			awaitStatus(t, inSync, "2")
			// The last release brings a removed replica back at a reload.
			kit.Must(t, syscall.Kill(old.pid, syscall.SIGHUP))
			awaitStatus(t, stateOfC, "ready")
		})
		t.Run(name+"/stored response and prefix", func(t *testing.T) {
			d := newDialogue(1)
			body := fmt.Sprintf(`{"input":%q,"max_output_tokens":4}`, d.nonce+d.words(200))
			made := from.alice.fetch(t, http.MethodPost, "/v1/responses", body).ok(t)
			path := "/v1/responses/" + made.body.Get("id").String()
			if got := to.alice.fetch(t, http.MethodGet, path, "").ok(t); got.replica != made.replica {
				t.Errorf("the response was made on %s, and looked for on %s", made.replica, got.replica)
			}
			if got := to.bob.fetch(t, http.MethodGet, path, ""); got.status != http.StatusNotFound {
				t.Errorf("another key got %d", got.status)
			}
			again := to.alice.fetch(t, http.MethodPost, "/v1/responses", body).ok(t)
			if again.replica != made.replica || again.header.Get("X-Warmgate-Cached-Tokens") == "0" {
				t.Errorf("the prompt went to %s and then to %s, with %v", made.replica, again.replica, again.header)
			}
		})
	}
}
