package discovery

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/fleet/discovery/discoverytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var slice = discoverytest.Slice

// harness is a Discoverer with servers of its own, and the fleet and log that it writes to. Nothing
// connects to the replicas.
type harness struct {
	*Discoverer
	t      *testing.T
	api    *discoverytest.APIServer
	dns    *discoverytest.DNSServer
	timing timing

	mu      sync.Mutex
	sources map[fleet.Source][]config.Backend
	history []string // the replicas after each Sync
	logged  strings.Builder
}

func newHarness(t *testing.T) *harness {
	b := &harness{t: t, api: discoverytest.NewAPIServer(t), dns: discoverytest.NewDNSServer(t), sources: map[fleet.Source][]config.Backend{}}
	b.timing = timing{watch: time.Hour, timeout: time.Minute, retry: time.Millisecond, removal: time.Millisecond}
	b.dns.Resolver.StrictErrors = newResolver().StrictErrors
	b.Discoverer = New(b, slog.New(slog.NewTextHandler(b, nil)), b.dns.Resolver)
	t.Cleanup(b.Close)
	return b
}

func (b *harness) settings(specs ...string) Settings {
	b.t.Helper()
	cfg := config.Config{Kubeconfig: b.api.Kubeconfig, DNSInterval: 2 * time.Millisecond}
	for _, spec := range specs {
		if backend, err := config.ParseBackend(spec); err == nil {
			cfg.Backends = append(cfg.Backends, backend)
		} else {
			cfg.Lookups = append(cfg.Lookups, parse(b.t, spec))
		}
	}
	s, err := NewSettings(cfg)
	if err != nil {
		b.t.Fatal(err)
	}
	if s.Kubernetes != nil {
		s.Kubernetes.timing = b.timing
	}
	return s
}

func parse(t *testing.T, spec string) config.Lookup {
	t.Helper()
	l, err := config.ParseLookup("", spec)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func (b *harness) configure(specs ...string) { b.Configure(b.settings(specs...)) }

func (b *harness) Sync(source fleet.Source, backends []config.Backend) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sources[source] = backends
	b.history = append(b.history, describe(slices.Concat(slices.Collect(maps.Values(b.sources))...)))
}

func (b *harness) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.logged.Write(p)
}

// describe writes replicas as "NAME@HOST", with "!" if terminating, "!!" if not serving either, and "*WEIGHT" unless that is 1.
func describe(backends []config.Backend) string {
	var words []string
	for _, b := range backends {
		word := b.Name
		if b.Name != b.Host {
			word += "@" + b.Host
		}
		if b.Terminating {
			word += "!"
		}
		if b.NotServing {
			word += "!"
		}
		if b.Weight != 1 {
			word += fmt.Sprint("*", b.Weight)
		}
		words = append(words, word)
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func (b *harness) syncs() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.history)
}

func (b *harness) replicas() string {
	all := append([]string{""}, b.syncs()...)
	return all[len(all)-1]
}

func (b *harness) logLines(containing string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.logged.String(), containing)
}

func (b *harness) until(what string, holds func() bool) {
	b.t.Helper()
	giveUp := time.After(time.Minute)
	for poll := time.Tick(time.Millisecond); !holds(); {
		select {
		case <-poll:
		case <-giveUp:
			b.t.Fatalf("never true: %s\nreplicas: %s\nstatus: %+v", what, b.replicas(), b.Status())
		}
	}
}

func (b *harness) waitReplicas(want string) {
	b.t.Helper()
	b.until("the replicas are "+want, func() bool { return b.replicas() == want })
}

func (b *harness) waitUp() {
	b.t.Helper()
	b.until("all are up", func() bool { return !slices.ContainsFunc(b.Status(), func(s Status) bool { return !s.Up }) })
}

func (b *harness) waitDown(reason string) {
	b.t.Helper()
	b.until("the first is down with "+reason, func() bool { s := b.Status()[0]; return !s.Up && strings.Contains(s.Reason, reason) })
}

// waitMore waits until a count of attempts has grown by enough for one to have begun and ended.
func (b *harness) waitMore(count func() int, by int) {
	b.t.Helper()
	before := count()
	b.until("it has asked again", func() bool { return count() >= before+by })
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
