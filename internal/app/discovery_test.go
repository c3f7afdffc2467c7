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
