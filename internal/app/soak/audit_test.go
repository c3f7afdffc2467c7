package soak_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

type logLine struct {
	ClientID                           string `json:"client_id"`
	Key, Model, Replica, Cause, Policy string
	Status, Attempts                   int
	Moves                              []struct{ From, To, Cause string }
	NotResumed                         string `json:"not_resumed"`
}

// audit stops the routers, and holds their access logs to the clients' account and their counters to their logs.
func (w *world) audit() {
	unlogged := maps.Clone(w.ledger.requests)
	for _, r := range w.routers {
		metrics := r.Admin(http.MethodGet, "/metrics", "").OK(w.t).Body
		kit.Must(w.t, r.Stop(w.t.Context())) // It writes out its log.
		log, err := os.ReadFile(r.config.AccessLog)
		kit.Must(w.t, err)
		logged := map[series]int{}
		for text := range bytes.Lines(log) {
			var line logLine
			kit.Must(w.t, json.Unmarshal(text, &line))
			logged[series{"requests", strconv.Itoa(line.Status), line.Replica}]++
			if line.Cause != "" {
				logged[series{"errors", line.Cause, line.Replica}]++
				w.ledger.add(causeTally + line.Cause)
			} else if line.Attempts > 1 {
				w.ledger.add(rescuedTally)
			}
			if line.Policy != "" {
				w.ledger.add(policyTally + line.Policy)
			}
			e, known := unlogged[line.ClientID]
			if line.ClientID == "" && line.Cause == "invalid_http" {
				continue // Half a head names no request.
			}
			delete(unlogged, line.ClientID)
			switch {
			case !known:
				w.ledger.problem("logged twice, or never sent: %s", text)
			case e.router != r || !e.agreesWith(line):
				w.ledger.problem("its client (manner %q) saw it %s with status %d, but the log has %s", e.manner, e.outcome, e.status, text)
			default:
				w.ledger.countLoss(e, line)
			}
		}
		w.auditCounters(metrics, logged)
	}
	for id, e := range unlogged {
		if e.outcome != aborted || e.status != 0 { // A reset can overtake a request.
			w.ledger.problem("%s %s with status %d, and was never logged", id, e.outcome, e.status)
		}
	}
	if w.ledger.count(causeTally+"invalid_http") > w.ledger.count(clientTally+string(abortInHead)) {
		w.ledger.problem("more heads were logged as broken than were")
	}
}

// countLoss counts a resumable stream that has lost its replica, unless its client was what ended it.
func (l *ledger) countLoss(e entry, line logLine) {
	switch {
	case !e.resumable || e.status != http.StatusOK:
	case e.outcome == completed && len(line.Moves) > 0:
		l.add(resumedTally)
	case e.outcome == failed && !strings.HasPrefix(line.Cause, "client_"):
		l.add(notResumedTally)
		l.add(fmt.Sprint(notResumedTally, ": ", e.client.fleet.model, ", ", line.Cause, ", ", line.NotResumed, ", after ", line.Moves))
	}
}

func (e entry) agreesWith(line logLine) bool {
	if e.status == 0 {
		return e.manner == abortWaiting || line.Cause != ""
	}
	if line.Status != e.status || line.Key != e.client.key.Name || line.Replica != "" && line.Model != e.client.fleet.model {
		return false
	}
	// The router may have sent all of a reply that its client then left.
	return e.outcome == aborted || (line.Cause == "") == (e.outcome == completed)
}

// series is requests by code, or errors by cause.
type series struct{ counter, label, replica string }

var counterLine = regexp.MustCompile(`(?m)^warmgate_(requests|errors)_total\{(?:code|cause)="(\w+)".*replica="([^"]*)".*\} (\S+)$`)

func (w *world) auditCounters(metrics string, logged map[series]int) {
	excess := map[series]int{}
	for s, n := range logged {
		excess[s] = -n
	}
	for _, match := range counterLine.FindAllStringSubmatch(metrics, -1) {
		n, err := strconv.ParseFloat(match[4], 64)
		kit.Must(w.t, err)
		excess[series{match[1], match[2], match[3]}] += int(n)
	}
	for s, n := range excess {
		// A spare's counters start again each time that it is removed.
		if e := w.engines[s.replica]; n > 0 || n < 0 && (e == nil || !e.spare) {
			w.ledger.problem("%+v: counted %d, logged %d", s, logged[s]+n, logged[s])
		}
	}
}
