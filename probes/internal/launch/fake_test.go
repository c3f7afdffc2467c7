package launch

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/internal/ledger"
)

// With "fake" as its first argument, the test binary plays an engine, a stop line or a probe.
func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "fake" {
		fake(os.Args[2], os.Args[3:])
	}
	os.Unsetenv(visibleDevices)
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	kit.Main(m)
}

func fakeProgram(words ...string) []string {
	self, err := os.Executable()
	orPanic(err)
	return slices.Concat([]string{self, "fake"}, words)
}

func orPanic(err error) {
	if err != nil {
		panic(err)
	}
}

// A trace is what a fake engine leaves in NAME.trace, once it has done all but serve.
type trace struct {
	Self, Child Process
	Args, Env   []string
}

func fake(part string, args []string) {
	switch part {
	case "note":
		orPanic(os.WriteFile(args[0], nil, 0o600))
		os.Exit(0)
	case "probe":
		book, err := ledger.Open("ledger.db")
		orPanic(err)
		d := deployment(1, map[string]string{"CHILD": "inside"})
		d.Engine.Stop = fakeProgram("note", "{name}.stopped")
		_, err = New(Options{Ledger: book, GPUs: newGPUs(1)}).Start(context.Background(), d, "logs")
		orPanic(err)
		orPanic(os.WriteFile("started", nil, 0o600))
	case "stubborn":
		signal.Ignore(syscall.SIGTERM)
		orPanic(os.WriteFile(args[0], nil, 0o600))
	case "serve":
		fakeEngine(args)
	}
	time.Sleep(2 * time.Minute) // so that a failed test leaves nothing for long
	os.Exit(0)
}

func fakeEngine(args []string) {
	unique := os.Getenv(markVariable)
	name := strings.SplitN(unique, "-", 3)[2]
	record := trace{Args: args, Env: os.Environ()}
	record.Self, _ = Self()
	if where := os.Getenv("CHILD"); where != "" {
		words := fakeProgram("stubborn", unique+".child")
		child := exec.Command(words[0], words[1:]...)
		child.Stdout, child.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setpgid: where == "outside"}
		orPanic(child.Start())
		record.Child, _ = identify(child.Process.Pid)
		awaitFile(unique + ".child")
	}
	fmt.Print(os.Getenv("PRINT"))
	if os.Getenv("ECHO") != "" {
		fmt.Println(args, os.Environ())
	}
	encoded, _ := json.Marshal(record)
	orPanic(os.WriteFile(unique+".tmp", encoded, 0o600))
	orPanic(os.Rename(unique+".tmp", unique+".trace"))
	if gate := os.Getenv("GATE"); gate != "" {
		awaitFile(gate)
	}
	if code, err := strconv.Atoi(os.Getenv("EXIT")); err == nil {
		os.Exit(code)
	}
	port := regexpGroup(`--port[= ](\d+)`, strings.Join(args, " "))
	_, err := sim.Start("127.0.0.1:"+port, sim.Config{Instant: true, Blocks: 64, APIKey: os.Getenv("VLLM_API_KEY")})
	orPanic(err)
	fmt.Println(name, "serves")
}

func awaitFile(path string) {
	for deadline := time.Now().Add(2 * time.Minute); !exists(path) && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

func traces(t *testing.T, dir string) (all []trace) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*.trace"))
	kit.Must(t, err)
	for _, path := range paths {
		var one trace
		kit.Must(t, json.Unmarshal([]byte(read(t, path)), &one))
		all = append(all, one)
	}
	return all
}
