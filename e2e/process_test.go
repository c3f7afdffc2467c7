//go:build e2e && linux

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warmgate/warmgate/internal/testkit/ports"
)

// cacheDir is where install.sh installs. It is also a child's working
// directory by default, so that engines report relative paths.
const cacheDir = "../.cache/e2e"

// A process is a child and all its descendants.
type process struct {
	name    string
	logPath string
	exited  chan struct{} // closed when the child itself has ended
	pid     int
	kill    func() // ends the whole group with no chance to clean up, as a lost machine would
}

// startProcess runs cmd until the test ends.
func startProcess(t *testing.T, name string, cmd *exec.Cmd) *process {
	t.Helper()
	p := spawn(t, name, cmd)
	t.Cleanup(p.stop)
	return p
}

// spawn runs cmd in its own process group, which the caller must stop. Whatever
// output the caller has not claimed goes to a log named after the test.
func spawn(t *testing.T, name string, cmd *exec.Cmd) *process {
	t.Helper()
	logDir := filepath.Join(cacheDir, "logs", filepath.FromSlash(t.Name()))
	must(t, os.MkdirAll(logDir, 0o750))
	p := &process{name: name, logPath: filepath.Join(logDir, name+".log"), exited: make(chan struct{})}
	log, err := os.Create(p.logPath)
	must(t, err)
	defer func() { _ = log.Close() }()
	cmd.Dir, cmd.Stderr = cmp.Or(cmd.Dir, cacheDir), log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	// The death signal reaches only the child. SIGTERM lets vLLM take its workers along.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}

	started := make(chan error)
	go func() {
		// Pdeathsig fires when the forking thread ends, so that thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			awaitExit(cmd.Process.Pid)
			close(p.exited)
		}
	}()
	must(t, <-started)
	p.pid = cmd.Process.Pid
	p.kill = sync.OnceFunc(func() {
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
		<-p.exited
		_ = cmd.Wait() // "killed" is the expected result
	})
	return p
}

// awaitExit leaves the child a zombie: until it is reaped its id cannot be
// reused, so a signal to the group cannot hit a stranger.
func awaitExit(pid int) {
	var info unix.Siginfo
	for {
		err := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT, nil)
		if !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// stop asks first, so that the child can remove its sockets and shared memory.
func (p *process) stop() {
	if p.running() {
		_ = syscall.Kill(p.pid, syscall.SIGTERM)
		select {
		case <-p.exited:
		case <-time.After(30 * time.Second):
		}
	}
	p.kill()
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// await polls check until it returns nil. It fails the test, with the end of
// the log, if the process ends or the time runs out first.
func (p *process) await(t *testing.T, limit time.Duration, check func() error) {
	t.Helper()
	p.awaitEvery(t, 200*time.Millisecond, limit, check)
}

func (p *process) awaitEvery(t *testing.T, interval, limit time.Duration, check func() error) {
	t.Helper()
	deadline := time.After(limit)
	for {
		err := check()
		if err == nil {
			return
		}
		select {
		case <-p.exited:
			t.Fatalf("%s ended: %v\n%s", p.name, err, p.logTail())
		case <-deadline:
			t.Fatalf("%s after %v: %v\n%s", p.name, limit, err, p.logTail())
		case <-time.After(interval):
		}
	}
}

func (p *process) logTail() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(string(log), "\n")
	return fmt.Sprintf("end of %s:\n%s", p.logPath, strings.Join(lines[max(0, len(lines)-25):], "\n"))
}

// installed gives the absolute path of a file that install.sh makes.
func installed(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(cacheDir, name))
	must(t, err)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v: run e2e/install.sh first", err)
	}
	return path
}

// environment is ours plus extra, less any setting that would steer a child.
func environment(extra ...string) []string {
	var env []string
	for _, entry := range os.Environ() {
		switch family, _, _ := strings.Cut(entry, "_"); family {
		case "WARMGATE", "VLLM", "SGLANG", "LLAMA", "OPENAI", "ANTHROPIC":
		default:
			env = append(env, entry)
		}
	}
	return append(append(env, "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1"), extra...)
}

// freeAddress returns one that no connection can take in the minutes before an engine binds it.
func freeAddress(t *testing.T) string {
	t.Helper()
	address, err := ports.Spare(t.Context())
	must(t, err)
	return address
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
