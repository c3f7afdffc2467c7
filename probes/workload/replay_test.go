package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// replayed lists the calls as "second session-subagent output", from a server that takes a second for each token.
func replayed(t *testing.T, r Replay, duration time.Duration) (calls []string) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), duration)
		defer cancel()
		var mu sync.Mutex
		began := time.Now()
		r.Run(ctx, func(c Call) {
			_, name, _ := strings.Cut(c.Session, "-")
			mu.Lock()
			calls = append(calls, fmt.Sprintf("%02.0f %s %d", time.Since(began).Seconds(), name, c.Output))
			mu.Unlock()
			time.Sleep(time.Duration(c.Output) * time.Second)
		})
	})
	slices.Sort(calls)
	return calls
}

func after(seconds, output, subagent int) Turn {
	return Turn{Think: time.Duration(seconds) * time.Second, Input: 10, Output: output, Parent: NoParent, Subagent: subagent}
}

func TestASessionThatEndsIsReplacedByTheNext(t *testing.T) {
	r := Replay{Open: 2, Ramp: 2 * time.Second, Sessions: []Session{
		{Turns: []Turn{after(0, 2, 0), after(5, 3, 0)}},
		{Turns: []Turn{after(0, 4, 0)}},
		{Turns: []Turn{after(0, 1, 0), after(2, 6, 0)}},
	}}
	want := []string{"00 0-0 2", "01 1-0 4", "05 2-0 1", "07 0-0 3", "08 2-0 6", "10 3-0 2"}
	if got := replayed(t, r, 13*time.Second); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSubagentsRunSideBySideWhileTheirParentWaits(t *testing.T) {
	r := Replay{Open: 1, Sessions: []Session{{Turns: []Turn{after(0, 1, 0), after(0, 2, 1), after(1, 3, 1), after(0, 4, 2), after(2, 5, 0)}}}}
	want := []string{"00 0-0 1", "01 0-1 2", "01 0-2 4", "04 0-1 3", "09 0-0 5"}
	if got := replayed(t, r, 10*time.Second); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
