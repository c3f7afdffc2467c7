package launch

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// RunLine runs a plan's command to its end, as a stop line is run: with no shell, and out of Ctrl-C's reach.
// It would outlive a crash of this process, so started is told which process it is.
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

// AwaitLine waits for a line that a dead process had started, and ends it after the timeout as that process would have.
func AwaitLine(line Process, timeout time.Duration) {
	for giveUp := time.Now().Add(timeout); ; time.Sleep(50 * time.Millisecond) {
		if alive, _ := line.Alive(); !alive {
			return
		}
		if time.Now().After(giveUp) {
			_ = syscall.Kill(-line.PID, syscall.SIGKILL) // One that may not be killed is not waited for either.
			return
		}
	}
}
