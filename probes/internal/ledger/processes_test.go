package ledger

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

// childLedger tells a test that it runs in a child process, and on which file.
const childLedger = "CHILD_LEDGER"

func child(t *testing.T, path string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childLedger+"="+path)
	return cmd
}

func TestProcessesCreateAndShareOneLedger(t *testing.T) {
	const processes, each = 4, 10
	if path := os.Getenv(childLedger); path != "" {
		_, err := io.ReadAll(os.Stdin) // All start when the parent closes it.
		kit.Must(t, err)
		l := opened(t, path)
		var goroutines sync.WaitGroup
		for range each {
			goroutines.Go(func() {
				if _, err := l.Hold("port", func(held []Holding) (string, error) { return strconv.Itoa(len(held)), nil }); err != nil {
					t.Error(err)
				}
			})
		}
		goroutines.Wait()
		return
	}
	path := newPath(t)
	gate, opener, err := os.Pipe()
	kit.Must(t, err)
	defer gate.Close()
	var children []*exec.Cmd
	var output kit.Buffer
	for range processes {
		cmd := child(t, path)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = gate, &output, &output
		kit.Must(t, cmd.Start())
		children = append(children, cmd)
	}
	kit.Must(t, opener.Close())
	for _, cmd := range children {
		if err := cmd.Wait(); err != nil {
			t.Errorf("%v:\n%s", err, &output)
		}
	}
	var want []Holding
	for i := range processes * each {
		want = append(want, Holding{int64(i + 1), strconv.Itoa(i)})
	}
	gives(t, want)(opened(t, path).Holdings("port"))
}

func TestAKillInMidWriteLosesOnlyThatWrite(t *testing.T) {
	if path := os.Getenv(childLedger); path != "" {
		l := opened(t, path)
		gives[int64](t, 1)(l.Hold("launch", record("kept")))
		kit.Must(t, l.Transact(func(tx Tx) error {
			// More than the cache holds, so that half a transaction reaches the file.
			err := tx.exec(`PRAGMA cache_size = 1; UPDATE holdings SET record = hex(zeroblob(200000))`)
			kit.Must(t, err)
			kit.Must(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
			select {}
		}))
	}
	path := newPath(t)
	output, err := child(t, path).CombinedOutput()
	if fmt.Sprint(err) != "signal: killed" || len(contents(t, path+"-journal")) == 0 || len(contents(t, path)) < 200_000 {
		t.Fatalf("the child did not die in mid-write: %v\n%s", err, output)
	}
	gives(t, []Holding{{1, "kept"}})(opened(t, path).Holdings("launch"))
}
