package qualify

import (
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// simulateWord makes the test binary an engine, for plans to launch. Its address and model follow.
const simulateWord = "simulate"

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == simulateWord {
		simulate(os.Args[2], os.Args[3])
	}
	_ = os.Unsetenv("CUDA_VISIBLE_DEVICES") // It would hide the mock's GPUs.
	_ = flag.Set("test.parallel", "16")     // A run mostly waits. The command line still overrides this.
	debug.SetGCPercent(400)                 // Collections are dear under the race detector.
	kit.Main(m)
}

func simulate(addr, model string) {
	if model == tooLarge {
		fmt.Fprintln(os.Stderr, "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB")
		os.Exit(1)
	}
	if _, err := sim.Start(addr, quick(sim.Config{Models: []string{model}})); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	for parent := os.Getppid(); os.Getppid() == parent; {
		time.Sleep(time.Second)
	}
	os.Exit(0)
}
