package qualify

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/probes/result"
)

const noOtherWorker = "no role has a second worker"

// placed passes if each request has one receipt in each role, and the requests went where the routing promises.
// Evenness is optional because, among three or more workers, round-robin may favour some after an outage.
func (ev *cellEvidence) placed(requests []request, evenly bool) finding {
	shares := make([]int, len(ev.candidates))
	var uncertain finding
	for _, r := range requests {
		first := ev.receiptsAt(r, ev.candidates...)
		if second := ev.receiptsAt(r, ev.decoders...); ev.split() && (len(first) != 1 || len(second) != 1) {
			return failed("request %s has %d prefill and %d decode receipts, not one of each", r.ID, len(first), len(second))
		}
		if len(first) != 1 {
			return failed("request %s has %d receipts, not one", r.ID, len(first))
		}
		reached := first[0].Worker
		switch holder := strings.Join(r.Workers, ", "); {
		case r.Route != ev.routing:
			return failed("request %s was routed by %q, not %s (the router's reason: %s)", r.ID, r.Route, ev.routing, cmp.Or(r.Fallback, "none"))
		case ev.routing != exact || reached == holder:
		case ev.mayHaveEvicted(holder):
			uncertain = inconclusive("request %s went to %s, but %s also served others, who may have evicted its prefix", r.ID, reached, holder).withAdvice("", probeItIdle)
		default:
			return failed("request %s went to %s, though its prefix is on %s", r.ID, reached, holder)
		}
		shares[slices.IndexFunc(ev.candidates, func(w worker) bool { return w.Name == reached })]++
	}
	if uncertain.verdict != "" {
		return uncertain
	}
	words := make([]string, len(shares))
	for i, n := range shares {
		words[i] = strconv.Itoa(n)
	}
	split := fmt.Sprintf("%d requests split %s", len(requests), strings.Join(words, ":"))
	switch least := slices.Min(shares); {
	case ev.routing != roundRobin:
	case evenly && least != slices.Max(shares):
		return failed("%s, not evenly", split)
	case least == 0:
		return failed("%s, leaving out %s", split, ev.candidates[slices.Index(shares, 0)].Name)
	}
	return passed("%s", split)
}

func (ev *cellEvidence) checkPlacement() finding {
	if len(ev.requests[mainPhase]) == 0 {
		return unrecorded(mainPhase)
	}
	return ev.placed(ev.requests[mainPhase], true)
}

func (ev *cellEvidence) redundant() bool { return len(ev.candidates) > 1 || len(ev.decoders) > 1 }

func (ev *cellEvidence) checkSurvivor() finding {
	if !ev.redundant() {
		return unchecked(noOtherWorker)
	}
	var lost []string
	for _, r := range ev.requests[survivor] {
		for _, receipt := range ev.receipts[r.ID] {
			if slices.Contains(r.Workers, receipt.Worker) {
				return failed("request %s reached %s, which was cut off", r.ID, receipt.Worker)
			}
		}
		if len(ev.receiptsAt(r, ev.candidates...)) == 0 && r.Answer().Abnormal() == "" {
			return failed("request %s was answered without any other worker of that role", r.ID)
		}
		lost = append(lost, r.Workers...)
	}
	f := ev.allNormal(survivor)
	f.detail = fmt.Sprintf("with %s cut off, %s", strings.Join(slices.Compact(lost), " and then "), f.detail)
	return f
}

func (ev *cellEvidence) checkRecovery() finding {
	if !ev.redundant() {
		return unchecked(noOtherWorker)
	}
	if len(ev.statesAfter) == 0 {
		return inconclusive(noRouterState)
	}
	for _, state := range ev.statesAfter {
		if f := ev.inService(state); f.verdict != result.Passed {
			return failed("after the outage, %s", f.detail)
		}
	}
	if f := ev.allNormal(reseed, recovery); f.verdict != result.Passed {
		return f
	}
	for _, w := range ev.decoders {
		// A decoder that has never served is reported by the coverage gate instead.
		if !ev.serves(w, ev.requests[recovery]) && ev.serves(w, ev.routed()) {
			return failed("after the outage, %s got no request", w.Name)
		}
	}
	return ev.placed(ev.requests[recovery], len(ev.candidates) == 2)
}

func (ev *cellEvidence) serves(w worker, requests []request) bool {
	return slices.ContainsFunc(requests, func(r request) bool { return len(ev.receiptsAt(r, w)) > 0 && r.Answer().Abnormal() == "" })
}

func (ev *cellEvidence) checkCoverage() finding {
	f := passed("each of the %d has a receipt for a normal answer", len(ev.fleet.Workers))
	for _, w := range ev.fleet.Workers {
		switch {
		case ev.serves(w, ev.routed()):
		case ev.mayHaveEvicted(w.Name):
			f = inconclusive("%s gave no answer, but it also served others, who may have evicted its prefix", w.Name).withAdvice("", probeItIdle)
		default:
			return failed("no normal answer through the router came by way of %s", w.Name)
		}
	}
	return f
}
