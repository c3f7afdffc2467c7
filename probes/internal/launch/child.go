package launch

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// A child is a worker that this process starts.
type child struct {
	workerSpec
	line    startLine
	index   int
	logPath string

	log            *logPipe
	cmd            *exec.Cmd // nil until it runs
	leader         Process
	started, ready time.Duration
	answered       atomic.Bool
}

func (r *run) spawn(c *child) error {
	env := slices.Concat(os.Environ(), gpuVariables(c.gpus, r.before, r.Launch.NoGPUs), c.line.env, markVariables(c.unique))
	cmd, err := command(c.line.words, r.Dir, env)
	if err != nil {
		return c.failed(MissingProgram, "%v", err)
	}
	// The worker is recorded before the fork, so that a crash at any moment leaves no process unaccounted for.
	err = r.reservation.update(c.index, func(w *workerRecord) { w.Begun, w.Stop = true, r.stopLineOf(c.line) })
	if err != nil {
		return err
	}
	output, log, err := openLog(c.logPath, &r.secrets)
	if err != nil {
		return err
	}
	defer output.Close()
	c.log = log
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOEXEC) {
			return c.failed(MissingProgram, "cannot run %s: %v", c.line.words[0], errors.Unwrap(err))
		}
		return err
	}
	c.cmd = cmd
	c.started = time.Since(r.began)
	if c.leader, err = identify(cmd.Process.Pid); err != nil {
		return err
	}
	r.Say("%s: starting %s", r.deployment.ID(), c.name)
	return r.reservation.update(c.index, func(w *workerRecord) { w.Leader = c.leader })
}

// finish collects the exit status and completes the log. The leader is not reaped before this, since no other group
// can get its id while it is a zombie.
func (c *child) finish() error {
	if c.cmd != nil && c.leader.Dead() {
		_ = c.cmd.Wait() // The status is in ProcessState.
	}
	if c.log == nil {
		return nil
	}
	return c.log.close()
}

func (c *child) failed(cause Cause, format string, args ...any) *Failure {
	failure := failf(cause, format, args...)
	failure.Worker = c.name
	return failure
}

// command prepares to run words in a process group of their own, which Ctrl-C in the terminal does not reach.
func command(words []string, dir string, env []string) (*exec.Cmd, error) {
	cmd := &exec.Cmd{Path: words[0], Args: words, Dir: dir, Env: env, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
	if strings.Contains(words[0], "/") {
		return cmd, nil
	}
	// exec.LookPath would search our PATH, but a plan may give its engine another.
	var search string
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	for _, folder := range filepath.SplitList(search) {
		if program, err := exec.LookPath(filepath.Join(folder, words[0])); err == nil && filepath.IsAbs(folder) {
			cmd.Path = program
			return cmd, nil
		}
	}
	return nil, errors.New("there is no program " + words[0] + " in PATH")
}
