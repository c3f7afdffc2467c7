package discovery

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet/discovery/discoverytest"
)

func TestCredentials(t *testing.T) {
	good, dir := discoverytest.NewAPIServer(t).Kubeconfig, t.TempDir()
	file := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	missing := filepath.Join(dir, "missing")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for _, c := range []struct{ flag, variable, fault string }{
		{good, "", ""},
		{good, missing, ""},
		{"", missing + string(filepath.ListSeparator) + good, ""},
		{"", "", "run in a pod, give --kubeconfig FILE or set KUBECONFIG"},
		{missing, good, "no such file"},
		{"", missing, "is missing, or has no current-context"},
		{file("empty", ""), good, "has no current-context"},
		{file("prose", "not: [yaml"), "", "prose"},
		{file("dangling", "current-context: prod\n"), "", `lacks the context "prod"`},
	} {
		t.Setenv("KUBECONFIG", c.variable)
		switch k, err := openKubernetes(c.flag); {
		case c.fault == "" && (err != nil || k.namespace != discoverytest.Namespace):
			t.Errorf("%+v: got %+v, %v", c, k, err)
		case c.fault != "" && (err == nil || !strings.Contains(err.Error(), c.fault)):
			t.Errorf("%+v: got %v", c, err)
		}
	}

	t.Setenv("KUBECONFIG", missing)
	if _, err := NewSettings(config.Config{Lookups: []config.Lookup{parse(t, "dns+http://v.test.:80")}}); err != nil {
		t.Errorf("credentials were read for DNS: %v", err)
	}
}

func TestNewCredentialsAreTakenUp(t *testing.T) {
	b := newHarness(t)
	b.watchA()
	b.api = discoverytest.NewAPIServer(t)
	b.api.Stop()
	b.configure("k8s+http://v")
	b.waitDown("connection refused")
	equal(t, "replicas", b.replicas(), replicaA)
	b.api.Put(slice("v-1", "80", podB))
	b.api.Restart()
	b.waitReplicas(replicaB)
}
