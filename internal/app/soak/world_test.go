package soak_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

const (
	clientsPerFleet = 4
	sessionHeader   = "X-Session-Id"
	// sendTimeout is the routers' during a storm.
	sendTimeout = time.Second
)

// world is two clustered routers, a converged and a disaggregated fleet of each engine, and their clients.
type world struct {
	t        *testing.T
	seed     uint64
	fleets   []*fleet
	engines  map[string]*engine
	routers  []*router
	clients  []*client
	ledger   *ledger
	settings settings
	// certificate serves the second router and every other engine.
	certificate kit.Certificate
}

type router struct {
	*kit.Router
	config config.Config // as in calm
}

// settings is how the routers' config departs from the first.
type settings struct {
	impatient bool // timeouts and limits are low enough for a storm to reach
	routing   string
	without   *engine
}

func startWorld(t *testing.T, seed uint64, kinds ...string) *world {
	w := &world{t: t, seed: seed, engines: map[string]*engine{}, ledger: newLedger(), certificate: kit.NewCertificate(t)}
	for _, kind := range kinds {
		w.fleets = append(w.fleets,
			startFleet(t, w.certificate, kind, "converged", "", "", ""),
			startFleet(t, w.certificate, kind, "split", config.Prefill, config.Prefill, config.Decode, config.Decode))
	}

	cfg := kit.ExactConfig(t)
	cfg.BackendKey, cfg.HandoffKey, cfg.SessionHeader, cfg.HealthInterval = engineKey, handoffKey, sessionHeader, time.Second
	cfg.ClusterListen, cfg.ClusterKeys = "127.0.0.1:0", [][]byte{bytes.Repeat([]byte{1}, 32)}
	cfg.MaxResponses, cfg.MaxDecisions = 128, 64 // Small, lest their filling look like a leak.
	cfg.UploadTimeout, cfg.BackendCA = patience, w.certificate.CertFile
	oracle := kit.Sim(t, sim.Config{})
	for _, f := range w.fleets {
		for _, e := range f.engines {
			w.engines[e.backend.Name], cfg.Backends = e, append(cfg.Backends, e.backend)
		}
		for i := range clientsPerFleet {
			c := newClient(w, f, fmt.Sprintf("c%d", len(w.clients)))
			c.conversations = writeConversations(t, oracle, c, i == 0)
			w.clients, cfg.APIKeys = append(w.clients, c), append(cfg.APIKeys, c.key)
		}
	}
	kit.Must(t, oracle.Close())

	for i := range 2 {
		if i == 1 {
			cfg.TLSCert, cfg.TLSKey = w.certificate.CertFile, w.certificate.KeyFile
		}
		cfg.AccessLog = filepath.Join(t.TempDir(), "access.log")
		r := &router{kit.Start(t, cfg), cfg}
		r.Client.Transport.(*http.Transport).TLSClientConfig = trusting(w.certificate)
		w.routers, cfg.Join = append(w.routers, r), []string{r.Status().Cluster.Members[0].Address}
	}
	return w
}

// random gives each actor a stream of its own, so that its choices do not depend on the others' pace.
func (w *world) random(actor string) *rand.Rand {
	var key [32]byte
	copy(key[:], fmt.Sprintf("%x %s", w.seed, actor))
	return rand.New(rand.NewChaCha8(key))
}

func (w *world) reload(change func(*settings)) {
	change(&w.settings)
	for _, r := range w.routers {
		cfg, s := r.config, w.settings
		cfg.Routing = cmp.Or(s.routing, cfg.Routing)
		if s.without != nil {
			cfg.Backends = slices.DeleteFunc(slices.Clone(cfg.Backends), func(b config.Backend) bool { return b == s.without.backend })
		}
		if s.impatient {
			cfg.FirstByteTimeout, cfg.PrefillTimeout, cfg.StreamIdleTimeout, cfg.SendTimeout = 2*time.Second, 2*time.Second, time.Second, sendTimeout
			cfg.MaxInFlight, cfg.QueueTimeout = 2, time.Second
			cfg.HealthTimeout = 1500 * time.Millisecond // Some hangs last longer, and SGLang's health check takes a second.
		}
		if err := r.Reload(cfg); err != nil {
			w.ledger.problem("a reload was refused: %v", err)
		}
	}
}

func (w *world) scrape() {
	for _, r := range w.routers {
		for _, path := range []string{"/metrics", "/api/v1/status"} {
			if reply := r.Admin(http.MethodGet, path, ""); reply.Status != http.StatusOK || reply.Err != nil {
				w.ledger.problem("%s answered %d, error %v: %.200s", path, reply.Status, reply.Err, reply.Body)
			}
		}
	}
	time.Sleep(time.Second)
}

// waitWhole waits until both routers are in sync, and route exactly to all that they should.
func (w *world) waitWhole() {
	w.waitForNone("not whole", func() (faults []string) {
		for _, r := range w.routers {
			status := r.Status()
			inSync := slices.DeleteFunc(status.Cluster.Members, func(m cluster.Member) bool { return !m.InSync })
			if len(inSync) != len(w.routers) || len(status.Replicas) != len(w.engines) {
				faults = append(faults, fmt.Sprintf("%s has %d routers in sync and %d replicas", r.URL, len(inSync), len(status.Replicas)))
			}
			for _, s := range status.Replicas {
				if s.State != "ready" || s.Role != config.Decode && (s.Cache == nil || s.Cache.Routing != "exact") {
					faults = append(faults, fmt.Sprintf("%s: %s is %s (%s), with cache %+v", r.URL, s.Name, s.State, s.Reason, s.Cache))
				}
			}
		}
		return faults
	})
}

// waitIdle closes the clients' connections, and waits until nothing is left of any request.
func (w *world) waitIdle() {
	for _, c := range w.clients {
		c.hangUp()
	}
	w.waitForNone("not idle", func() (busy []string) {
		for name, e := range w.engines {
			if s := e.sim().Stats(); s.Running+s.Waiting+s.Stalled+s.AwaitingPeer > 0 {
				busy = append(busy, fmt.Sprintf("%s: %+v", name, s))
			}
		}
		for _, r := range w.routers {
			for _, s := range r.Status().Replicas {
				if s.InFlight != 0 || s.Handoffs != 0 || s.PeerInFlight != 0 || s.PeerHandoffs != 0 {
					busy = append(busy, fmt.Sprintf("%s: %+v", r.URL, s.Status))
				}
			}
		}
		return busy
	})
	for _, r := range w.routers {
		r.WaitIdle()
		r.WaitMetric(0, "warmgate_client_connections")
		r.Client.CloseIdleConnections()
	}
}

// waitIndexesFit finds removals that were missed. The caches are small and so mostly full, which leaves little room for stale blocks.
func (w *world) waitIndexesFit() {
	w.waitForNone("indexes hold more than their engines can", func() (over []string) {
		for _, r := range w.routers {
			for _, s := range r.Status().Replicas {
				if s.Cache != nil && s.Cache.Blocks*s.Cache.BlockSize > cacheTokens {
					over = append(over, fmt.Sprintf("%s: %s has %+v", r.URL, s.Name, s.Cache))
				}
			}
		}
		return over
	})
}

func (w *world) waitForNone(what string, list func() []string) {
	var left []string
	if !within(patience, func() bool { left = list(); return len(left) == 0 }) {
		w.t.Fatalf("%s:\n%s\n%s", what, strings.Join(slices.Concat(left, w.ledger.problems()), "\n"), w.ledger)
	}
}
