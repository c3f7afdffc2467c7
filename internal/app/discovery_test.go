package app_test

import (
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/app"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/fleet/discovery/discoverytest"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

const (
	lookupPath = "/v1/completions"
	lookupBody = `{"model":"` + sim.DefaultModel + `","prompt":"a","stream":true}`
)

func withLookup(t *testing.T, cfg config.Config, spec string) config.Config {
	t.Helper()
	l, err := config.ParseLookup("", spec)
	kit.Must(t, err)
	cfg.Lookups = []config.Lookup{l}
	return cfg
}

func portOf(m *kit.Mock) string {
	_, port, _ := net.SplitHostPort(m.Listener.Addr().String())
	return port
}

func TestATerminatingPodFinishesItsStream(t *testing.T) {
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	old := kit.NewMock(t, func(w http.ResponseWriter, _ *http.Request) {
		kit.Event(w, `{"choices":[{"text":"first"}]}`)
		<-released
		kit.Event(w, `{"choices":[{"text":"last"}]}`)
		kit.Event(w, "[DONE]")
	})
	defer release()
	api := discoverytest.NewAPIServer(t)
	api.Put(discoverytest.Slice("v-1", portOf(old), "old 127.0.0.1 ready"))
	cfg := withLookup(t, kit.Config(t), "k8s+http://v")
	cfg.Kubeconfig = api.Kubeconfig
	r := kit.Start(t, cfg)
	r.WaitState("old", fleet.Ready)
	kit.Equal(t, "source", r.Replica("old").Source, fleet.FromKubernetes)
	stream := r.Go(t.Context(), lookupPath, lookupBody)
	kit.Eventually(t, "the stream has begun", func() bool { return len(old.Received()) == 1 })

	api.Put(discoverytest.Slice("v-2", portOf(kit.NewMock(t, nil)), "new 127.0.0.1 ready"), discoverytest.Slice("v-1", portOf(old), "old 127.0.0.1 terminating"))
	r.WaitState("new", fleet.Ready)
	r.WaitState("old", fleet.Draining)
	kit.Equal(t, "replica", r.Post(lookupPath, lookupBody).OK(t).Replica(), "new")

	api.Put(discoverytest.Slice("v-1", ""))
	r.WaitState("old", fleet.Leaving)
	release()
	if reply := (<-stream).OK(t); !strings.Contains(reply.Body, "last") {
		t.Errorf("the stream was cut: %s", reply.Body)
	}
	r.WaitState("old", "")
}

func TestAFailedLookupServesOnAndSaysSo(t *testing.T) {
	engine, dns := kit.NewMock(t, nil), discoverytest.NewDNSServer(t)
	name, spec := engine.Listener.Addr().String(), "dns+http://v.test.:"+portOf(engine)
	dns.Set("v.test.", "127.0.0.1")
	cfg := withLookup(t, kit.Config(t), spec)
	cfg.DNSInterval = 5 * time.Millisecond
	r := kit.Start(t, cfg, func(o *app.Options) { o.Resolver = dns.Resolver })
	r.WaitState(name, fleet.Ready)
	label := `lookup="` + spec + `"`
	kit.Equal(t, "up", r.Metric("warmgate_discovery_up", label), 1)

	dns.Unset("v.test.")
	r.WaitMetric(0, "warmgate_discovery_up", label)
	kit.Equal(t, "replicas", r.Metric("warmgate_discovery_replicas", label), 1)
	status := gjson.Get(r.Admin(http.MethodGet, "/api/v1/status", "").Body, "discovery.0.[lookup,up,replicas,reason]").Raw
	kit.Equal(t, "status", status, `["`+spec+`",false,1,"v.test. does not exist, or has no A or AAAA records"]`)
	r.Post(lookupPath, lookupBody).OK(t)

	// Listing it takes it over, and no answer takes it back.
	dns.Set("v.test.", "127.0.0.1")
	cfg.Backends = kit.Config(t, engine.URL).Backends
	kit.Must(t, r.Reload(cfg))
	r.WaitMetric(1, "warmgate_discovery_up", label)
	r.WaitState("a", fleet.Ready)
	r.WaitState(name, "")

	cfg.Lookups = nil
	kit.Must(t, r.Reload(cfg))
	kit.Equal(t, "has metrics of look-ups", strings.Contains(r.Admin(http.MethodGet, "/metrics", "").Body, "warmgate_discovery"), false)
	kit.Equal(t, "replica", r.Post(lookupPath, lookupBody).OK(t).Replica(), "a")
}

func TestALookupIsRefusedWhereItCannotWork(t *testing.T) {
	t.Setenv("KUBECONFIG", "")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	r := kit.Start(t, kit.Config(t))
	if err := r.Reload(withLookup(t, kit.Config(t), "k8s+http://v")); err == nil || !strings.Contains(err.Error(), "needs credentials") {
		t.Errorf("reloading with no credentials: %v", err)
	}
	reply := r.Admin(http.MethodPost, "/api/v1/replicas", `{"backend": "k8s+http://v"}`).Refused(t, http.StatusBadRequest, "invalid_backend")
	kit.Equal(t, "it says where a look-up goes", strings.Contains(reply.Body, "a look-up goes in --backend"), true)
}

// podFleet is an API server whose pods are simulated engines, each in a slice of its own.
type podFleet struct {
	t       *testing.T
	api     *discoverytest.APIServer
	engines map[string]*sim.Engine
}

// startPodFleet returns a router that has a look-up for each role, of the service that is named after it.
func startPodFleet(t *testing.T, roles ...config.Role) (*podFleet, *kit.Router) {
	c := &podFleet{t: t, api: discoverytest.NewAPIServer(t), engines: map[string]*sim.Engine{}}
	cfg := kit.Config(t)
	cfg.Routing, cfg.Kubeconfig = "rr", c.api.Kubeconfig
	for _, role := range roles {
		lookup, err := config.ParseLookup(role, "k8s+http://v"+string(role))
		kit.Must(t, err)
		cfg.Lookups = append(cfg.Lookups, lookup)
	}
	return c, kit.Start(t, cfg)
}

// put lists a pod in that condition. Its engine is started at the first call.
func (c *podFleet) put(pod, condition string, engine sim.Config) {
	if c.engines[pod] == nil {
		c.engines[pod] = kit.Sim(c.t, engine)
	}
	_, port, _ := net.SplitHostPort(c.engines[pod].Addr())
	c.api.Put(discoverytest.Slice("v"+engine.Role+"-"+pod, port, pod+" 127.0.0.1 "+condition))
}

func waitStillServing(t *testing.T, r *kit.Router, pod string) {
	t.Helper()
	kit.Eventually(t, pod+" is known to be terminating", func() bool {
		replica := r.Replica(pod)
		return strings.Contains(replica.Reason, "terminating") && replica.Engine != ""
	})
	kit.Equal(t, pod+"'s state", r.Replica(pod).State, fleet.Ready)
}

func TestTerminatingPodsServeWhileNoOtherCan(t *testing.T) {
	c, r := startPodFleet(t, "")
	c.put("a", "terminating", sim.Config{})
	c.put("b", "terminating", sim.Config{})
	waitStillServing(t, r, "a")
	waitStillServing(t, r, "b")
	r.Get("/readyz").OK(t)
	r.Get("/v1/models").OK(t)
	first, second := r.Post(kit.ChatPath, kit.Chat).OK(t).Replica(), r.Post(kit.ChatPath, kit.Chat).OK(t).Replica()
	kit.Equal(t, "both serve", first != second, true)

	c.put("new", "ready", sim.Config{})
	r.WaitState("a", fleet.Draining)
	for range 3 {
		kit.Equal(t, "replica", r.Post(kit.ChatPath, kit.Chat).OK(t).Replica(), "new")
	}
	kit.Must(t, c.engines["new"].Close())
	r.WaitState("a", fleet.Ready)

	r.Admin(http.MethodPost, "/api/v1/replicas/a/drain", "").OK(t)
	kit.Equal(t, "a drained one's state", r.Replica("a").State, fleet.Draining)
	for range 2 {
		kit.Equal(t, "replica", r.Post(kit.ChatPath, kit.Chat).OK(t).Replica(), "b")
	}

	c.put("b", "stopping", sim.Config{})
	r.WaitState("b", fleet.Draining)
	r.Post(kit.ChatPath, kit.Chat).Refused(t, http.StatusServiceUnavailable, "no_ready_replica")
	kit.Equal(t, "/readyz", r.Get("/readyz").Status, http.StatusServiceUnavailable)
}

func TestATerminatingPodServesWhatOnlyItCan(t *testing.T) {
	for name, test := range map[string]struct {
		engine sim.Config
		body   string
	}{
		"another model":    {sim.Config{Models: []string{"other"}}, strings.Replace(kit.Chat, sim.DefaultModel, "other", 1)},
		"an adapter":       {sim.Config{MaxModelLen: 2000, Adapters: []string{"sql"}}, strings.Replace(kit.Chat, sim.DefaultModel, "sql", 1)},
		"a longer context": {sim.Config{MaxModelLen: 8000}, chatOf(3000, 1)},
	} {
		t.Run(name, func(t *testing.T) {
			c, r := startPodFleet(t, "")
			c.put("new", "ready", sim.Config{MaxModelLen: 2000})
			r.WaitState("new", fleet.Ready)
			c.put("old", "terminating", test.engine)
			waitStillServing(t, r, "old")
			kit.Equal(t, "replica", r.Post(kit.ChatPath, test.body).OK(t).Replica(), "old")
		})
	}
}

func TestTerminatingPodsServeInEachRole(t *testing.T) {
	for _, kind := range []string{"vllm", "sglang"} {
		t.Run(kind, func(t *testing.T) {
			prefill, decoder := sim.Config{Engine: kind, Role: "prefill"}, sim.Config{Engine: kind, Role: "decode"}
			c, r := startPodFleet(t, config.Prefill, config.Decode)
			requirePair := func(want string) {
				t.Helper()
				r.Get("/readyz").OK(t)
				for range 2 {
					reply := r.Post(kit.ChatPath, kit.Chat).OK(t)
					kit.Equal(t, "pair", reply.Header.Get("X-Warmgate-Prefill")+" "+reply.Replica(), want)
				}
			}
			c.put("d1", "ready", decoder)
			r.WaitState("d1", fleet.Ready)
			c.put("p1", "terminating", prefill)
			waitStillServing(t, r, "p1")
			requirePair("p1 d1")

			c.put("d1", "terminating", decoder)
			waitStillServing(t, r, "d1")
			requirePair("p1 d1")

			c.put("p2", "ready", prefill)
			r.WaitState("p1", fleet.Draining)
			requirePair("p2 d1")

			c.put("d2", "ready", decoder)
			r.WaitState("d1", fleet.Draining)
			requirePair("p2 d2")
		})
	}
}

func TestATerminatingPodIsEmptiedOnceAnotherCanTakeItsPlace(t *testing.T) {
	c, r := startPodFleet(t, "")
	c.put("old", "ready", sim.Config{DecodeStep: 100 * time.Millisecond})
	r.WaitState("old", fleet.Ready)
	stream := r.Go(t.Context(), lookupPath, `{"model":"sim-model","prompt":"a","stream":true,"max_tokens":1000}`)
	r.WaitMetric(1, "warmgate_time_to_first_token_seconds_count")
	c.put("old", "terminating", sim.Config{})
	waitStillServing(t, r, "old")
	kit.Equal(t, "moving, with nowhere to go", r.Replica("old").Moving, false)

	c.put("new", "ready", sim.Config{})
	kit.Equal(t, "whole", strings.HasSuffix((<-stream).OK(t).Body, "data: [DONE]\n\n"), true)
	kit.Equal(t, "reason", r.Replica("old").Reason, "its pod is terminating; its answers move elsewhere (1 moved, 0 finished in place)")
}
