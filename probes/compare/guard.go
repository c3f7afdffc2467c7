package compare

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/progress"
	"github.com/warmgate/warmgate/probes/internal/session"
	"github.com/warmgate/warmgate/probes/internal/testbed"
)

// startGuard starts a process that outlives this one, so that a crash does not leave the live service down until the next run.
func (c *campaign) startGuard() (stopGuard func(), err error) {
	if len(c.options.Guard) == 0 {
		return func() {}, nil
	}
	log, err := os.OpenFile(filepath.Join(c.Dir, "guard.log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(c.options.Guard[0], c.options.Guard[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// The guard gets the resolved settings, whether they came from flags, a file or the environment.
	reach := c.Setup.Config
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WARMGATE_") }),
		"WARMGATE_LEDGER="+c.Setup.Ledger, "WARMGATE_BACKEND_KEY="+reach.BackendKey, "WARMGATE_BACKEND_CA="+reach.BackendCA,
		"WARMGATE_BACKEND_TLS_CERT="+reach.BackendTLSCert, "WARMGATE_BACKEND_TLS_KEY="+reach.BackendTLSKey)
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		// These fail only if the guard has already exited.
		_, _ = io.WriteString(pipe, "done\n")
		_ = pipe.Close()
		_ = cmd.Wait()
	}, nil
}

// Guard waits until the probe that started this process closes the pipe. If the probe wrote nothing first, it has
// crashed, and Guard calls Recover.
func Guard(setup probes.Setup, pipe io.Reader) error {
	parent := os.Getppid()
	if message, _ := io.ReadAll(pipe); len(message) > 0 {
		return nil
	}
	// The pipe closes a moment before the probe exits, and Recover acts only for probes that have exited.
	for range 500 {
		if os.Getppid() != parent {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return Recover(setup)
}

// Recover stops the engines that dead probes left on this host, and restores the services that they had stopped.
func Recover(setup probes.Setup) error {
	reach, err := testbed.NewConnector(setup)
	if err != nil {
		return err
	}
	l, err := session.OpenLedger(setup.Ledger)
	if err != nil {
		return err
	}
	defer l.Close()
	return session.Recover(l, reach, progress.New(setup.Progress).Say)
}
