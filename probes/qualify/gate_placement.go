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
func (d *dossier) placed(requests []request, evenly bool) finding {
	shares := make([]int, len(d.chosen))
	var doubt finding
	for _, r := range requests {
		first := d.receiptsAt(r, d.chosen...)
		if second := d.receiptsAt(r, d.decoders...); d.split() && (len(first) != 1 || len(second) != 1) {
			return failed("request %s has %d prefill and %d decode receipts, not one of each", r.ID, len(first), len(second))
		}
		if len(first) != 1 {
			return failed("request %s has %d receipts, not one", r.ID, len(first))
		}
		reached := first[0].Worker
		switch holder := strings.Join(r.Workers, ", "); {
		case r.Route != d.routing:
			return failed("request %s was routed by %q, not %s (the router's reason: %s)", r.ID, r.Route, d.routing, cmp.Or(r.Fallback, "none"))
		case d.routing != exact || reached == holder:
		case d.mayHaveEvicted(holder):
			doubt = untold("request %s went to %s, but %s also served others, who may have evicted its prefix", r.ID, reached, holder).as("", probeItIdle)
		default:
			return failed("request %s went to %s, though its prefix is on %s", r.ID, reached, holder)
		}
		shares[slices.IndexFunc(d.chosen, func(w worker) bool { return w.Name == reached })]++
	}
	if doubt.verdict != "" {
		return doubt
	}
	words := make([]string, len(shares))
	for i, n := range shares {
		words[i] = strconv.Itoa(n)
	}
	split := fmt.Sprintf("%d requests split %s", len(requests), strings.Join(words, ":"))
	switch least := slices.Min(shares); {
	case d.routing != roundRobin:
	case evenly && least != slices.Max(shares):
		return failed("%s, not evenly", split)
	case least == 0:
		return failed("%s, leaving out %s", split, d.chosen[slices.Index(shares, 0)].Name)
	}
	return passed("%s", split)
}

func (d *dossier) checkPlacement() finding {
	if len(d.requests[counted]) == 0 {
		return unrecorded(counted)
	}
	return d.placed(d.requests[counted], true)
}

func (d *dossier) redundant() bool { return len(d.chosen) > 1 || len(d.decoders) > 1 }

func (d *dossier) checkSurvivor() finding {
	if !d.redundant() {
		return unchecked(noOtherWorker)
	}
	var lost []string
	for _, r := range d.requests[survivor] {
		for _, receipt := range d.receipts[r.ID] {
			if slices.Contains(r.Workers, receipt.Worker) {
				return failed("request %s reached %s, which was cut off", r.ID, receipt.Worker)
			}
		}
		if len(d.receiptsAt(r, d.chosen...)) == 0 && r.Answer().Abnormal() == "" {
			return failed("request %s was answered without any other worker of that role", r.ID)
		}
		lost = append(lost, r.Workers...)
	}
	f := d.allNormal(survivor)
	f.detail = fmt.Sprintf("with %s cut off, %s", strings.Join(slices.Compact(lost), " and then "), f.detail)
	return f
}

func (d *dossier) checkRecovery() finding {
	if !d.redundant() {
		return unchecked(noOtherWorker)
	}
	if len(d.statesAfter) == 0 {
		return untold(noRouterState)
	}
	for _, state := range d.statesAfter {
		if f := d.inService(state); f.verdict != result.Passed {
			return failed("after the outage, %s", f.detail)
		}
	}
	if f := d.allNormal(reseed, recovery); f.verdict != result.Passed {
		return f
	}
	for _, w := range d.decoders {
		// A decoder that has never served is reported by the coverage gate instead.
		if !d.serves(w, d.requests[recovery]) && d.serves(w, d.routed()) {
			return failed("after the outage, %s got no request", w.Name)
		}
	}
	return d.placed(d.requests[recovery], len(d.chosen) == 2)
}

func (d *dossier) serves(w worker, requests []request) bool {
	return slices.ContainsFunc(requests, func(r request) bool { return len(d.receiptsAt(r, w)) > 0 && r.Answer().Abnormal() == "" })
}

func (d *dossier) checkCoverage() finding {
	f := passed("each of the %d has a receipt for a normal answer", len(d.fleet.Workers))
	for _, w := range d.fleet.Workers {
		switch {
		case d.serves(w, d.routed()):
		case d.mayHaveEvicted(w.Name):
			f = untold("%s gave no answer, but it also served others, who may have evicted its prefix", w.Name).as("", probeItIdle)
		default:
			return failed("no normal answer through the router came by way of %s", w.Name)
		}
	}
	return f
}
