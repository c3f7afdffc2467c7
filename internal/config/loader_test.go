package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

// A launch is what a user gives `warmgate serve`. It runs in a folder of its own.
type launch struct {
	args  string
	env   []string
	yaml  string // written to c.yaml, which --config then names
	files map[string]string
}

func (l launch) bind(t *testing.T) *Loader {
	t.Helper()
	t.Chdir(t.TempDir())
	args := strings.Fields(l.args)
	if l.yaml != "" {
		write(t, "c.yaml", l.yaml)
		args = append(args, "--config", "c.yaml")
	}
	for path, text := range l.files {
		write(t, path, text)
	}
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	loader := Bind(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return loader
}

func (l launch) load(t *testing.T) Config {
	t.Helper()
	c, err := l.bind(t).Load(l.env)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// refused expects an error that holds want. Tests put "hunter2" in every secret, so none may hold that.
func (l launch) refused(t *testing.T, want string) {
	t.Helper()
	_, err := l.bind(t).Load(l.env)
	wantError(t, err, want)
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	switch {
	case err == nil:
		t.Errorf("no error, want %q", want)
	case !strings.Contains(err.Error(), want):
		t.Errorf("error %q, want %q", err, want)
	case strings.Contains(err.Error(), "hunter2"):
		t.Errorf("error %q shows a secret", err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func names(backends []Backend) (all []string) {
	for _, b := range backends {
		all = append(all, b.Name)
	}
	return all
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	c := launch{
		args: "--retries 9 --route-headers=false --admin-tls=no --allow-anonymous",
		env:  []string{"WARMGATE_RETRIES=8", "WARMGATE_QUEUE_SIZE=8"},
		yaml: "backend: a:1\nretries: 7\nqueue-size: 7\nmax-in-flight: 7\nroute-headers: true",
	}.load(t)
	equal(t, []int{c.Retries, c.QueueSize, c.MaxInFlight, c.HealthFailures}, []int{9, 8, 7, 3})
	equal(t, []bool{c.RouteHeaders, c.AllowAnonymous}, []bool{false, true})
}

func TestStrongerListReplacesWeaker(t *testing.T) {
	c := launch{
		args: "--backend b:1 --backend c:1,weight=2",
		env:  []string{"WARMGATE_ALIAS=x=1 y=2"},
		yaml: "backend: [a:1, b:1]\nalias: {z: 3}",
	}.load(t)
	equal(t, names(c.Backends), []string{"b:1", "c:1"})
	equal(t, c.Aliases, map[string]string{"x": "1", "y": "2"})
}

func TestLoadReadsFilesAgain(t *testing.T) {
	loader := launch{
		args:  "--backend a:1",
		yaml:  "queue-timeout: 1s\nretries: 9\nbackend-key-file: key",
		files: map[string]string{"key": "old"},
	}.bind(t)
	if _, err := loader.Load(nil); err != nil {
		t.Fatal(err)
	}
	write(t, "c.yaml", "queue-timeout: 2s\nbackend-key-file: key")
	write(t, "key", "new")
	c, err := loader.Load(nil)
	equal(t, err, nil)
	equal(t, []any{c.QueueTimeout, c.Retries, c.BackendKey, len(c.Backends)}, []any{2 * time.Second, 2, "new", 1})

	write(t, "c.yaml", "")
	_, err = loader.Load(nil)
	wantError(t, err, "c.yaml is empty")

	for _, null := range []string{"null", "~"} {
		write(t, "c.yaml", null+"\n")
		_, err = loader.Load(nil)
		wantError(t, err, "c.yaml:1: the file holds only "+null)
	}
}

func TestFlagErrorsNameTheFlag(t *testing.T) {
	launch{args: "--queue-timeout 30"}.refused(t, `--queue-timeout: "30" has no unit; write 30s`)
	launch{args: "--backend http://me:hunter2@a:1"}.refused(t, "--backend: a backend URL cannot hold a user")
	launch{args: "--config absent.yaml"}.refused(t, "absent.yaml: no such file")
}
