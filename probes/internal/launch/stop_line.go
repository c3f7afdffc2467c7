package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const stopLineTimeout = 2 * time.Minute

// A stopLine is kept in the ledger, so that it can be run after a crash.
type stopLine struct {
	Words []string `json:"words"`
	Dir   string   `json:"dir"`
	Env   []string `json:"env"`

	started func(Process) // may be nil
}

// stopLineOf returns a worker's stop line, if it has one. That keeps the worker's variables, such as DOCKER_HOST,
// except those that hold secrets.
func (r *run) stopLineOf(l startLine) *stopLine {
	if len(l.stop) == 0 {
		return nil
	}
	dir, _ := filepath.Abs(r.Dir) // It fails only where no engine could start.
	secret := func(variable string) bool { return r.secrets.hide(variable) != variable }
	return &stopLine{Words: l.stop, Dir: dir, Env: slices.DeleteFunc(slices.Clone(l.env), secret)}
}

func (l *stopLine) run(timeout time.Duration) error {
	dir := l.Dir
	if !exists(dir) {
		dir = "" // The plan's folder may have gone since the crash.
	}
	cmd, err := command(l.Words, dir, append(os.Environ(), l.Env...))
	if err != nil {
		return err
	}
	var output firstBytes
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return err
	}
	if p, err := identify(cmd.Process.Pid); err == nil && l.started != nil {
		l.started(p)
	}
	timer := time.AfterFunc(timeout, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }) // Wait reports the result.
	err = cmd.Wait()
	if !timer.Stop() {
		return fmt.Errorf("it took over %v", timeout)
	}
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	var hidden secrets
	hidden.addNamed(cmd.Env)
	hidden.addNamed(l.Words)
	return fmt.Errorf("%w: %s", err, oneLine(strings.TrimSpace(hidden.hide(string(output)))))
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), maxLine-len(*b))]...)
	return len(p), nil
}
