//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

type router struct {
	*process
	alice, bob endpoint // the front door, with two clients' keys
	admin      endpoint
}

// startRouter runs `warmgate serve` in front of engines and waits until it has
// found them all ready.
func startRouter(t *testing.T, engines []*engine, flags ...string) *router {
	t.Helper()
	for _, e := range engines {
		flags = append(flags, "--backend", e.url+",name="+e.name)
	}
	r := launchRouter(t, flags...)
	r.awaitReady(t, engines)
	return r
}

func (r *router) awaitReady(t *testing.T, engines []*engine) {
	t.Helper()
	r.await(t, time.Minute, func() error { return r.admin.answers(t.Context(), "/readyz") })
	r.await(t, time.Minute, func() error { return r.alice.answers(t.Context(), "/readyz") })
	for _, e := range engines {
		r.awaitState(t, e, "ready")
	}
}

// launchRouter leaves naming the replicas, and waiting for them, to the caller.
func launchRouter(t *testing.T, flags ...string) *router {
	t.Helper()
	return launchProgram(t, buildWarmgate(t), flags...)
}

// The clients' keys are the same on every router, so that those of a cluster agree on them.
var aliceKey, bobKey = rand.Text(), rand.Text()

// sharedCache has a router send engines no salts, although its two keys make two tenants.
var sharedCache = []string{"--tenant", "*,cache=shared"}

func launchProgram(t *testing.T, warmgate string, flags ...string) *router {
	t.Helper()
	front, admin := freeAddress(t), freeAddress(t)
	r := &router{
		alice: endpoint{"http://" + front, aliceKey},
		bob:   endpoint{"http://" + front, bobKey},
		admin: endpoint{"http://" + admin, rand.Text()},
	}
	args := append([]string{"serve", "--listen", front, "--admin-listen", admin, "--route-headers"}, flags...)
	cmd := exec.Command(warmgate, args...)
	cmd.Env = environment(
		"WARMGATE_BACKEND_KEY="+engineKey,
		"WARMGATE_API_KEYS=alice:"+r.alice.key+",bob:"+r.bob.key,
		"WARMGATE_ADMIN_TOKEN="+r.admin.key,
		"XDG_STATE_HOME="+t.TempDir(),
		// The router has a tokenizer only if a test names one.
		"HF_HOME="+t.TempDir(), "HF_HUB_CACHE="+t.TempDir(), "HF_HUB_OFFLINE=1",
	)
	_, port, _ := strings.Cut(front, ":")
	r.process = startProcess(t, "warmgate-"+port, cmd)
	return r
}

func buildWarmgate(t *testing.T) string {
	t.Helper()
	if output, err := build(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	return installed(t, "warmgate")
}

var build = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", filepath.Join(cacheDir, "warmgate"), "../cmd/warmgate").CombinedOutput()
})

// status is the admin API's entry for one replica.
func (r *router) status(t *testing.T, e *engine) gjson.Result {
	t.Helper()
	all := r.admin.fetch(t, http.MethodGet, "/api/v1/status", "").ok(t).body
	entry := all.Get(fmt.Sprintf("replicas.#(name==%q)", e.name))
	if !entry.Exists() {
		t.Fatalf("no replica %s in %s", e.name, all.Raw)
	}
	return entry
}

func (r *router) awaitState(t *testing.T, e *engine, state string) {
	t.Helper()
	r.awaitStatus(t, e, "state", state)
}

func (r *router) awaitStatus(t *testing.T, e *engine, field, want string) {
	t.Helper()
	r.await(t, time.Minute, func() error {
		if entry := r.status(t, e); entry.Get(field).String() != want {
			return fmt.Errorf("want %s %s, have %s", field, want, entry.Raw)
		}
		return nil
	})
}
