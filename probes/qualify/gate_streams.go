package qualify

import (
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/probes/internal/client"
	"github.com/warmgate/warmgate/probes/internal/recorder"
	"github.com/warmgate/warmgate/probes/result"
)

const endedTooSoon = "the answer ended before it could be broken off"

// brokenStream finds the single request of a cancel or cut phase, and the worker that answered it.
func (ev *cellEvidence) brokenStream(p phase) (request, worker, recorder.Receipt, finding) {
	if len(ev.requests[p]) == 0 {
		return request{}, worker{}, recorder.Receipt{}, unrecorded(p)
	}
	r := ev.requests[p][0]
	for _, w := range ev.responders() {
		if receipts := ev.receiptsAt(r, w); len(receipts) > 0 && r.Status == 200 && client.CountEvents(r.Reply) > 0 {
			return r, w, receipts[0], finding{}
		}
	}
	return r, worker{}, recorder.Receipt{}, inconclusive("the stream did not begin: %s", r.Answer().Fault).withAdvice("", "read request "+r.ID+" in the evidence")
}

// reachedLimit reports whether a stream generated all its tokens. It allows for the first, which SGLang does not
// count.
func reachedLimit(generated float64, limit int) bool { return generated >= float64(limit-1) }

func (ev *cellEvidence) checkCancel() finding {
	r, w, receipt, f := ev.brokenStream(cancel)
	switch {
	case f.verdict != "":
		return f
	case !r.Left || receipt.End == recorder.Complete && receipt.Ended.Sub(r.Ended) < scrapeInterval:
		return inconclusive(endedTooSoon).withAdvice("", "give the engine a longer context")
	case receipt.End != recorder.CallerLeft:
		return failed("the client left, but the connection to %s stayed open", w.Name).withAdvice("", readRouterLog)
	}
	m := engine.MetricsOf(w.Kind)
	if m.Generated == "" {
		return passed("the connection to %s was closed after %d events; such an engine has no counter to confirm its stop", w.Name, client.CountEvents(receipt.Reply))
	}
	before, after, last := ev.samples[beforeCancel][w.Name], ev.samples[afterCancel][w.Name], ev.samples[afterIdle][w.Name]
	generated, known := increase(before, last, m.Generated)
	lately, alsoKnown := increase(after, last, m.Generated)
	switch wentOn := reachedLimit(generated, r.Limit) || lately > 0; {
	case !known || !alsoKnown:
		return missing(w, m.Generated)
	case wentOn && ev.Attached && ev.othersGenerated(w, before, last):
		return servedOthers(w, m.Generated)
	case wentOn:
		return failed("%s went on generating after the client left: %.0f of %d tokens", w.Name, generated, r.Limit)
	case last.Values[m.Running] > before.Values[m.Running]:
		return inconclusive("%s on %s has not fallen", m.Running, w.Name).withAdvice("", "read its log")
	}
	return passed("%s stopped after %.0f of %d tokens", w.Name, generated, r.Limit)
}

// othersGenerated reports any sign that w had other clients: in the main phase, as the cancelled stream began, or since.
func (ev *cellEvidence) othersGenerated(w worker, before, last sample) bool {
	m := engine.MetricsOf(w.Kind)
	// The cancelled stream has no usage, but its prompt is shorter than those of the main phase.
	longest := 0
	for _, r := range ev.requests[mainPhase] {
		longest = max(longest, r.Answer().Usage.Prompt)
	}
	taken, _ := increase(before, last, m.Prompt)
	return ev.otherTraffic(w, m.Generated).verdict != "" || before.Values[m.Running] > 0 || last.Values[m.Running] > 1 || taken > float64(longest)
}

func (ev *cellEvidence) checkCut() finding {
	r, w, receipt, f := ev.brokenStream(cut)
	answer := r.Answer()
	switch {
	case f.verdict == result.CouldNotTell:
		return f
	case receipt.End != recorder.Cut:
		return inconclusive(endedTooSoon)
	case !answer.Failed:
		return failed("the stream from %s was cut, but the client's ended with no error", w.Name)
	}
	return passed("the client was told: %s", answer.Fault)
}
