package main

import (
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/fleet/discovery"
	"github.com/warmgate/warmgate/internal/fleet/discovery/discoverytest"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestProbesResolveLookups(t *testing.T) {
	portOf := func(address string) string { _, port, _ := net.SplitHostPort(address); return port }
	api, up := discoverytest.NewAPIServer(t), portOf(kit.Sim(t, sim.Config{}).Addr())
	loading := kit.UnstartedMock(t, nil)
	loading.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	loading.Start()
	api.Put(
		discoverytest.Slice("v-1", up, "pod-up 127.0.0.1 ready"),
		discoverytest.Slice("w-1", up, "pod-up 127.0.0.1 ready"), discoverytest.Slice("w-2", portOf(loading.Listener.Addr().String()), "pod-loading 127.0.0.1 not-ready"),
	)
	t.Setenv("KUBECONFIG", api.Kubeconfig)
	t.Setenv("WARMGATE_LEDGER", filepath.Join(t.TempDir(), "ledger.db"))
	t.Setenv("WARMGATE_BACKEND", "k8s+http://mistyped")
	for _, c := range []struct {
		args string
		code int
		says string
	}{
		{"ready --backend k8s+http://v", 0, "pod-up"},
		{"ready --backend k8s+http://w --ready-timeout 1s", 1, "pod-loading"},
		{"load --backend k8s+http://w --requests 2 --routing rr", 0, "Saved in"},
		{"ready", 3, "no EndpointSlice of a service named mistyped"},
		{"ready --sim --dry-run", 0, ""},
		{"load --url k8s+http://v", 2, "takes one replica's URL"},
	} {
		if code, output := warmgate(t, append(strings.Fields("probe "+c.args), "--out", t.TempDir())...); code != c.code || !strings.Contains(output, c.says) {
			t.Errorf("warmgate probe %s: exit %d, want %d and %q in:\n%s", c.args, code, c.code, c.says, output)
		}
	}
	kit.Equal(t, "lists", api.Calls("list"), 4)
	kit.Equal(t, "watches", api.Calls("watch"), 0)
}

func TestStatusShowsAFailedLookup(t *testing.T) {
	var out strings.Builder
	printStatus(&out, admin.Status{Discovery: []discovery.Status{{Lookup: "k8s+http://v", Role: "decode", Reason: "gone\x1b", Replicas: 2, NotReady: 1}}})
	if want := `k8s+http://v (decode) down, keeping its last list 2 1 gone\x1b`; !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
		t.Errorf("no %q in:\n%s", want, &out)
	}
}
