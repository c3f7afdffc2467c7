package qualify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/probes/result"
)

const noRouterState = "the router's state is not on record"

func unrecorded(p phase) finding { return untold("no %s request is on record", p) }

// allNormal passes if each phase has requests, and every one got a normal answer.
func (d *dossier) allNormal(phases ...phase) finding {
	normal := 0
	for _, p := range phases {
		if len(d.requests[p]) == 0 {
			return unrecorded(p)
		}
		for _, r := range d.requests[p] {
			if why := r.Answer().Abnormal(); why != "" {
				return failed("request %s: %s", r.ID, why)
			}
			normal++
		}
	}
	return passed("%d of %d answers are normal", normal, normal)
}

func (d *dossier) checkNative() finding {
	requests := d.requests[native]
	f := d.allNormal(native)
	if f.verdict == result.Failed {
		f.detail = fmt.Sprintf("sent straight to %s, %s", strings.Join(requests[len(requests)-1].Workers, " and "), f.detail)
		if d.split() {
			return f.as("FAIL_OR_BLOCKED_NATIVE_PD", "the engines cannot hand off even without the router: check their transfer settings and logs")
		}
	}
	return f
}

func (d *dossier) checkRouter() finding {
	if d.stateBefore == nil {
		return untold(noRouterState)
	}
	state := *d.stateBefore
	if state.EventsLeft {
		return untold("TensorRT-LLM deletes its KV events as they are read, so they were left to its own router").as("", "add --take-events, if no other router reads them")
	}
	f := d.inService(state)
	if f.verdict != result.Passed || d.routing != exact {
		return f
	}
	for _, r := range state.Replicas {
		if r.Cache != nil && state.TokenizerGiven && r.Cache.Tokens != "local" {
			return untold("the tokenizer given was not used for %s: %s", r.Name, r.Cache.Note).
				as("PARTIAL_TOKENIZER_REFUSED", "give the very tokenizer and chat template that the engine uses, or none")
		}
	}
	return f
}

// inService passes if every replica was ready and, where routing is exact, attested.
func (d *dossier) inService(state routerState) finding {
	for _, r := range state.Replicas {
		chosen := slices.ContainsFunc(d.chosen, func(w worker) bool { return w.Name == r.Name })
		switch {
		case !r.Ready:
			return failed("the router holds %s not ready: %s", r.Name, r.Reason)
		case d.routing != exact || !chosen:
		case r.Cache == nil:
			return untold("%s was not attested: %s", r.Name, r.Reason).as(blockedByAttestation, "read the router's log in the evidence")
		case r.Cache.Routing != exact:
			next := cmp.Or(r.Cache.Advice, "serve it with --routing prefix, which needs no attestation")
			return untold("%s was not attested, at the step %q: %s", r.Name, r.Cache.Step, r.Cache.Reason).as(blockedByAttestation, next)
		}
	}
	if d.routing == exact {
		return passed("all %d workers are ready, and %d attested", len(state.Replicas), len(d.chosen))
	}
	return passed("all %d workers are ready", len(state.Replicas))
}

func (d *dossier) checkWarmUp() finding { return d.allNormal(warmUp, cold) }

func (d *dossier) checkNormal() finding { return d.allNormal(counted) }

func (d *dossier) checkNegative() finding {
	if len(d.requests[negative]) == 0 {
		return unrecorded(negative)
	}
	r := d.requests[negative][0]
	if receipts := d.receipts[r.ID]; len(receipts) > 0 {
		return failed("a request for an unknown model reached %s", receipts[0].Worker)
	}
	if r.Status != 404 {
		return failed("a request for an unknown model got status %d, not 404", r.Status)
	}
	return passed("404, and no worker has a receipt")
}
