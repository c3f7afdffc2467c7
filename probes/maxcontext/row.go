package maxcontext

import (
	"cmp"
	"strconv"

	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/session"
	"github.com/warmgate/warmgate/probes/result"
)

// rowEvidence is what the records say of one row.
type rowEvidence struct {
	rowInfo
	begin
	attempt  string
	launches []*outcome
	fault    *launch.Failure // why the search ended without an answer
}

func newRowEvidence(a rowInfo, attempt string, records []record) *rowEvidence {
	d := &rowEvidence{rowInfo: a, attempt: attempt, fault: &launch.Failure{Cause: interrupted, Detail: "the run ended before this row did"}}
	for _, r := range records {
		switch {
		case r.Begin != nil:
			d.begin = *r.Begin
		case r.Launch != nil:
			d.launches = append(d.launches, &outcome{setting: *r.Launch})
		case r.End != nil:
			d.fault = r.End.Failure
		case len(d.launches) > 0:
			d.launches[len(d.launches)-1].add(r)
		}
	}
	for _, o := range d.launches {
		if !d.Fixed {
			d.ModelLimit = cmp.Or(o.reportedLimit(), d.ModelLimit)
		}
	}
	return d
}

// best returns the launch that the row's figures come from, or nil if none served. It prefers one that survived its
// search to a longer one that did not.
func (d *rowEvidence) best() (best *outcome) {
	for _, o := range d.launches {
		if o.engine != nil && (best == nil || o.clean() && !best.clean() || o.clean() == best.clean() && o.verified >= best.verified) {
			best = o
		}
	}
	return best
}

func (d *rowEvidence) row() result.ContextRow {
	row := result.ContextRow{
		Model: cmp.Or(d.Model, d.Replica), Engine: d.Engine, Replica: d.Replica, TensorParallel: d.TensorParallel, MaxSeqs: d.MaxSeqs,
		ModelLimit: d.ModelLimit, Status: result.ContextSuccess, Case: d.attempt,
	}
	if d.Deferred != "" {
		advice := session.Deferral(d.Deferred)
		row.Status, row.Error, row.NextStep = result.ContextDeferred, advice.Reason, advice.NextStep
		return row
	}
	fault := d.fault
	if best := d.best(); best != nil {
		d.measurements(&row, best)
		fault = cmp.Or(fault, best.failure)
	}
	if fault != nil {
		explain(&row, fault)
	}
	if d.Replica == "" {
		for _, o := range d.launches {
			row.Launches = append(row.Launches, o.summary())
		}
	}
	return row
}

func (d *rowEvidence) measurements(row *result.ContextRow, best *outcome) {
	subject := best.engine.Subject
	utilization := best.Utilization
	row.Subject, row.ConfiguredLen, row.RealCapacity, row.MaxContext = &subject, best.length(), best.engine.Capacity, best.verified
	if d.Replica != "" {
		row.Model, row.Engine, row.TensorParallel = subject.Model, subject.Engine, engine.Settings(subject.Settings).Int(engine.TensorParallel)
		utilization, _ = subject.Settings[engine.MemoryUtilization].(float64)
	}
	if utilization > 0 {
		row.Utilization = formatShare(utilization)
	}
	all := best.multiUserLength()
	if d.MaxSeqs == 1 {
		all = best.verified
	}
	if all > 0 {
		row.MaxContextAll = &all
	}
	if best.clean() {
		row.LimitedBy = d.limitedBy(best)
	}
}

// limitedBy names what stands in the way of a longer context.
func (d *rowEvidence) limitedBy(best *outcome) string {
	reaches := func(length int) bool { return length > 0 && best.reached >= length-best.engine.precision() }
	switch {
	case reaches(d.ModelLimit):
		return "model_limit"
	case !reaches(best.length()) && best.bound != nil && best.bound.Length > best.reached:
		return string(best.bound.Cause)
	case reaches(d.Ceiling), d.Fixed && reaches(best.length()):
		return "configured_len"
	}
	cause := ""
	for _, o := range d.launches {
		if o.failure != nil {
			cause = string(o.failure.Cause)
		}
	}
	return cmp.Or(cause, d.SeedLimit, "configured_len")
}

func (o *outcome) summary() result.ContextLaunch {
	l := result.ContextLaunch{Utilization: o.Utilization, Length: o.Length, Verified: o.verified}
	if o.failure != nil {
		l.Cause, l.Detail = string(o.failure.Cause), o.failure.Detail
	}
	return l
}

// formatShare writes 0.9 as "0.90", and loses no digit.
func formatShare(share float64) string {
	exact := strconv.FormatFloat(share, 'f', -1, 64)
	if len(exact) < len("0.90") {
		return strconv.FormatFloat(share, 'f', 2, 64)
	}
	return exact
}
