package main

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestAProbeThatLosesItsTerminalEndsInOrder(t *testing.T) {
	self, err := os.Executable()
	kit.Must(t, err)
	inNewFolder(t, nil)
	engine := kit.Sim(t, sim.Config{})
	engine.SetFaults(sim.Faults{StallHealth: true})
	reader, writer, err := os.Pipe()
	kit.Must(t, err)
	defer writer.Close()
	kit.Must(t, reader.Close())
	// Were the tests run under nohup, the probe would inherit that.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)

	probe := exec.CommandContext(t.Context(), self, "probe", "ready", "--backend", engine.URL())
	probe.Env, probe.Stderr = append(os.Environ(), asProgram+"=1"), writer
	kit.Must(t, probe.Start())
	kit.Eventually(t, "it waits, though nobody reads its progress", func() bool { return engine.Stats().Stalled > 0 })
	kit.Must(t, probe.Process.Signal(syscall.SIGHUP))
	_ = probe.Wait() // The status is in ProcessState.
	kit.Equal(t, "its end", probe.ProcessState.String(), "exit status 3")
}
