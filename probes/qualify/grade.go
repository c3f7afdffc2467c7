package qualify

import (
	"cmp"
	"slices"

	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/probes/internal/session"
	"github.com/warmgate/warmgate/probes/internal/testbed"
	"github.com/warmgate/warmgate/probes/result"
)

const blockedByAttestation = "BLOCKED_RULE_OR_ATTESTATION"

// cell returns a row with only the fields that identify it.
func (a about) cell(routing string) result.Cell {
	return result.Cell{
		ProfileID: a.Profile, Model: a.Model, Revision: a.Revision, HistoricalCatalogState: a.CatalogState,
		Engine: a.Engine, Topology: a.Topology, Shape: a.Shape, Routing: routing,
	}
}

func advised(c result.Cell, a session.Advice) result.Cell {
	c.Status, c.Reason, c.NextStep = a.Status, a.Reason, a.NextStep
	return c
}

func (d *dossier) grade() result.Cell {
	c := d.cell(d.routing)
	switch {
	case d.Deferred != "":
		c.AccessIssueReportedBy, c.AutomaticRetryAuthorized = "user", new(false)
		return advised(c, session.Deferral(d.Deferred))
	case d.failure != nil:
		c.Cause = string(d.failure.Cause)
		c.ObservedAccessHTTPStatus = d.failure.HTTPStatus
		return advised(c, session.Advise(d.failure))
	case len(d.chosen) == 0:
		return advised(c, session.Advice{Status: evidenceAltered, Reason: "its evidence names no worker", NextStep: runAgain})
	}
	d.describe(&c)
	var misses []session.Advice
	check := func(g gate) bool {
		f := g.check(d)
		c.Gates = append(c.Gates, result.Gate{Name: g.name, Verdict: f.verdict, Detail: f.detail})
		reason := g.name + ": " + f.detail
		switch f.verdict {
		case result.Failed:
			misses = append(misses, session.Advice{Status: cmp.Or(f.status, g.status), Reason: reason, NextStep: cmp.Or(f.next, g.next)})
		case result.CouldNotTell:
			misses = append(misses, session.Advice{Status: cmp.Or(f.status, "PARTIAL_COULD_NOT_TELL"), Reason: reason, NextStep: cmp.Or(f.next, runAgain)})
		}
		return f.verdict == result.Passed
	}
	if check(nativeGate) {
		c.NativeStatus = new("PASS_NORMAL_JSON_SSE_ALL_WORKERS")
		if len(d.fleet.Workers) == 2 {
			c.NativeStatus = new("PASS_NORMAL_JSON_SSE_BOTH_WORKERS")
		}
		if check(routerGate) || len(d.requests[counted]) > 0 {
			for _, g := range trafficGates {
				check(g)
			}
			d.count(&c)
		}
	} else if len(misses) > 0 {
		c.NativeStatus = new(misses[0].Status)
	}
	if returned := check(returnGate); returned || len(misses) > 0 && misses[len(misses)-1].Status == returnGate.status {
		c.GPUReturned = &returned
	}
	if len(misses) > 0 {
		at := slices.IndexFunc(misses, func(a session.Advice) bool { return result.OutcomeOf(a.Status) == result.Fail })
		return advised(c, misses[max(at, 0)])
	}
	if d.split() {
		c.TopologyQualified = c.Shape
	}
	return advised(c, d.shown(c.Shape))
}

// passStatus returns the status of a cell that passed every gate, which depends on what its shape can show.
func (d *dossier) shown(shape string) session.Advice {
	switch n := len(d.chosen); {
	case n == 1 && !d.split():
		return session.Advice{Status: "PARTIAL_SINGLE_WORKER", Reason: "one worker cannot show a choice, or survive an outage", NextStep: "qualify two or more"}
	case n == 1 && d.routing == exact:
		return session.Advice{Status: "PARTIAL_SINGLE_PREFILL_EXACT_ENGAGEMENT", Reason: "exact routing with one prefill cannot show a choice", NextStep: "qualify two or more prefills"}
	case n == 1:
		return session.Advice{Status: "PASS_INDEPENDENT_" + shape + "_NATIVE_TRANSFER"}
	case d.split():
		return session.Advice{Status: "PASS_INDEPENDENT_" + shape + "_TRANSFER_SELECTION_AND_NEW_REQUEST_RECOVERY"}
	case n == 2:
		return session.Advice{Status: "PASS_BOUNDED_TWO_WORKER_CV_AND_NEW_REQUEST_RECOVERY"}
	default:
		return session.Advice{Status: "PASS_BOUNDED_" + shape + "_WORKER_CV_AND_NEW_REQUEST_RECOVERY"}
	}
}

// describe adds what the engines and the host reported about themselves.
func (d *dossier) describe(c *result.Cell) {
	c.EngineVersion = testbed.Distinct(d.fleet.Workers, func(w worker) string { return w.Version })
	if d.Attached {
		c.ProfileID, c.Model = d.chosen[0].Model, d.chosen[0].Model
		c.Engine = testbed.Distinct(d.fleet.Workers, func(w worker) string { return string(w.Kind) })
		c.Revision = testbed.Distinct(d.fleet.Workers, func(w worker) string {
			revision, _ := w.Settings[engine.Revision].(string)
			return revision
		})
	}
	c.Shape = testbed.Shape(len(d.chosen), len(d.decoders))
	for _, w := range d.fleet.Workers {
		c.Simulated = c.Simulated || w.Simulated
		c.Timeline = append(c.Timeline, result.Ascent{Worker: w.Name, Started: w.Started, Ready: w.Ready})
	}
	for _, device := range d.fleet.GPUs {
		c.Hardware = append(c.Hardware, device.Label())
	}
	c.GPUs = d.gpus()
}

func (d *dossier) count(c *result.Cell) {
	normal := 0
	for _, r := range d.requests[counted] {
		if r.Answer().Abnormal() == "" {
			normal++
		}
	}
	c.MainPhaseOffered, c.MainPhaseNormal = new(len(d.requests[counted])), &normal
	c.MainPhaseTransfers, _ = d.transfers()
}
