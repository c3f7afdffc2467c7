package config

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func loadForProbe(t *testing.T, args string, env ...string) (Config, error) {
	t.Helper()
	flags := pflag.NewFlagSet("probe", pflag.ContinueOnError)
	loader := BindProbe(flags)
	if err := flags.Parse(strings.Fields(args)); err != nil {
		return Config{}, err
	}
	return loader.Load(env)
}

func TestAProbeTakesOnlyWhatReachesEngines(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "key", "hunter2\n")
	write(t, "c.yaml", "backend: gpu1:8000\nbackend-key-file: key\nlisten: 0.0.0.0:80\nrouting: rr\naccess-log: access.log\napi-keys-file: absent\n")
	c, err := loadForProbe(t, "--config c.yaml", "WARMGATE_ADMIN_LISTEN=0.0.0.0:81", "WARMGATE_MAX_BODY=nonsense")
	if err != nil || len(c.Backends) != 1 || c.BackendKey != "hunter2" {
		t.Fatalf("%d backends, %v", len(c.Backends), err)
	}
	if d := Default(); c.Listen != d.Listen || c.AdminListen != d.AdminListen || c.Routing != d.Routing || c.AccessLog != d.AccessLog {
		t.Error("it took the router's own settings:", c.Listen, c.AdminListen, c.Routing, c.AccessLog)
	}
}

func TestAProbeNeedsNoBackendButRefusesBadOnes(t *testing.T) {
	if _, err := loadForProbe(t, ""); err != nil {
		t.Error(err)
	}
	for args, want := range map[string]string{
		"--listen :80": "unknown flag", "--backend ftp://a": "--backend", "--decode a:1": "prefill", "--backend a:1,via=b:1": "via",
	} {
		_, err := loadForProbe(t, args)
		wantError(t, err, want)
	}
}
