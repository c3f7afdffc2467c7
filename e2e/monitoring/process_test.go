//go:build e2e && linux

package monitoring

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

// run runs a command to its end, and fails the test if it fails.
func run(t *testing.T, input string, command ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
}

// start runs a server, with no variables but env, until the test ends.
func start(t *testing.T, env []string, command ...string) {
	t.Helper()
	var log kit.Buffer
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append([]string{"HOME=" + t.TempDir()}, env...), &log, &log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	kit.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // The test's context has killed it.
		if t.Failed() {
			t.Logf("%v:\n%.6000s", command, &log)
		}
	})
}

// await polls check until it returns nil.
func await(t *testing.T, check func() error) {
	t.Helper()
	giveUp := time.After(time.Minute)
	for err := check(); err != nil; err = check() {
		select {
		case <-giveUp:
			t.Fatal(err)
		case <-time.After(250 * time.Millisecond):
		}
	}
}

func get(url string) ([]byte, error) {
	reply, err := (&http.Client{Timeout: 30 * time.Second}).Get(url)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", reply.Status, body)
	}
	return body, err
}

func getJSON(url string, result any) error {
	body, err := get(url)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, result)
}
