package main

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestServeFollowsItsFileAndItsSignals(t *testing.T) {
	a, b := kit.Sim(t, sim.Config{}), kit.Sim(t, sim.Config{})
	dir := t.TempDir()
	path, accessLog := filepath.Join(dir, "warmgate.yaml"), filepath.Join(dir, "access.log")
	save := func(text string) {
		text = "\ufefflisten: 127.0.0.1:0\r\nadmin-listen: 127.0.0.1:0 \r\naccess-log: access.log\r\n" + text
		kit.Must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	save("backend: " + a.URL() + ",name=a")

	var log kit.Buffer
	program := exec.CommandContext(t.Context(), os.Args[0], "serve", "--config", path)
	program.Env, program.Stderr = append(os.Environ(), asProgram+"=1", "WARMGATE_ADMIN_TOKEN=t"), &log
	kit.Must(t, program.Start())
	logged := func(text string) {
		t.Helper()
		kit.Eventually(t, "the log says "+text, func() bool { return strings.Contains(log.String(), text) })
	}
	logged("msg=serving")
	logged(`"replica ready" replica=a`)
	addresses := regexp.MustCompile(`listen=(\S+) admin=(\S+)`).FindStringSubmatch(log.String())

	save("routing: least-lod\r\nbackend: " + b.URL())
	logged("not reloaded")
	if _, status := warmgate(t, "status", "--admin", addresses[2]); !strings.Contains(status, "warmgate.yaml:4") || !strings.Contains(status, "1 of 1") {
		t.Errorf("after a bad edit, status printed:\n%s", status)
	}
	kit.Must(t, os.Remove(accessLog))
	kit.Must(t, program.Process.Signal(syscall.SIGHUP))
	kit.Eventually(t, "the access log is reopened", func() bool { _, err := os.Stat(accessLog); return err == nil })

	save("routing: RR\r\nbackend: " + b.URL() + ",name=b")
	logged(`"replica removed" replica=a`)
	logged(`"replica ready" replica=b`)

	b.SetFaults(sim.Faults{StallAfter: 2})
	reply, err := http.Post("http://"+addresses[1]+kit.ChatPath, "application/json", strings.NewReader(kit.ChatStream))
	kit.Must(t, err)
	defer reply.Body.Close()
	kit.Must(t, program.Process.Signal(syscall.SIGTERM))
	logged("shutting down")
	b.SetFaults(sim.Faults{})
	stream, err := io.ReadAll(reply.Body)
	kit.Must(t, err)
	kit.Equal(t, "the stream is whole", bytes.HasSuffix(stream, []byte("data: [DONE]\n\n")), true)
	kit.Must(t, program.Wait())
}
