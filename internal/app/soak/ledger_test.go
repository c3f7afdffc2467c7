package soak_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// The groups of tallies.
const (
	calmTally    = "calm: "
	stormTally   = "storm: "
	totalTally   = "storm, in all: "
	faultTally   = "fault: "
	clientTally  = "client: "
	causeTally   = "logged cause: "
	policyTally  = "logged policy: "
	rescuedTally = "logged: completed after a retry"

	resumedTally    = "lost its replica, and completed"
	notResumedTally = "lost its replica, and failed"
)

const maxProblems = 30

// ledger is the clients' own account.
type ledger struct {
	mu       sync.Mutex
	requests map[string]entry
	tallies  map[string]int
	found    []string
}

type entry struct {
	client  *client
	router  *router
	manner  manner
	outcome outcome
	status  int
	// Every stream is resumable, since the engines are greedy, except one that needs its replica's stored response.
	resumable bool
}

func newLedger() *ledger { return &ledger{requests: map[string]entry{}, tallies: map[string]int{}} }

func (l *ledger) record(id string, c *client, r request, got result) {
	if got.outcome == wrong || r.calm && got.outcome != completed {
		l.problem("%s, %s to %s (stream %v, calm %v, manner %q): %s, status %d from %q: %s",
			id, r.path, c.fleet.model, r.stream, r.calm, r.manner, got.outcome, got.status, got.replica, got.detail)
	}
	if r.calm {
		l.add(calmTally + string(got.outcome))
	} else {
		l.add(totalTally + string(got.outcome))
		l.add(fmt.Sprint(stormTally, c.fleet.model, " ", got.outcome))
	}
	if r.manner != "" && (r.manner != abortReading || got.outcome == aborted) {
		l.add(clientTally + string(r.manner))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests[id] = entry{c, r.router, r.manner, got.outcome, got.status, r.stream && r.previous == ""}
}

func (l *ledger) add(tally string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tallies[tally]++
}

func (l *ledger) count(tally string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tallies[tally]
}

// share returns the part that one tally is of it and another.
func (l *ledger) share(good, bad string) float64 {
	return float64(l.count(good)) / float64(l.count(good)+l.count(bad))
}

func (l *ledger) problem(format string, args ...any) {
	l.add("problems")
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.found) < maxProblems {
		l.found = append(l.found, fmt.Sprintf(format, args...))
	}
}

func (l *ledger) problems() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.found)
}

func (l *ledger) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var table strings.Builder
	for _, name := range slices.Sorted(maps.Keys(l.tallies)) {
		fmt.Fprintf(&table, "%8d  %s\n", l.tallies[name], name)
	}
	return table.String()
}
