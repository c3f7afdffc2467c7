package launch

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// RunLine runs a plan's command to its end, with no shell and in a process group that Ctrl-C does not reach. The
// command would outlive a crash of this process, so its identity is passed to started.
func RunLine(words []string, dir string, timeout time.Duration, started func(Process)) error {
	return (&stopLine{Words: words, Dir: dir, started: started}).run(timeout)
}

// CheckLine fails if RunLine would not find the program, or may not run it.
func CheckLine(words []string, dir string) error {
	cmd, err := command(words, dir, os.Environ())
	if err != nil {
		return err
	}
	if !filepath.IsAbs(cmd.Path) {
		cmd.Path = filepath.Join(dir, cmd.Path)
	}
	_, err = exec.LookPath(cmd.Path)
	return err
}

// AwaitLine waits for a command that a dead probe had started, and kills it after the timeout as that probe would
// have.
func AwaitLine(line Process, timeout time.Duration) {
	deadline := time.Now().Add(timeout)
	for {
		if alive, _ := line.Alive(); !alive {
			return
		}
		if time.Now().After(deadline) {
			_ = syscall.Kill(-line.PID, syscall.SIGKILL) // There is no point in waiting for one that cannot be killed.
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}
