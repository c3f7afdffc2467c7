package qualify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/probes/result"
)

const noRouterState = "the router's state is not on record"

func unrecorded(p phase) finding { return inconclusive("no %s request is on record", p) }

// allNormal passes if each phase has requests, and every one got a normal answer.
func (ev *cellEvidence) allNormal(phases ...phase) finding {
	normal := 0
	for _, p := range phases {
		if len(ev.requests[p]) == 0 {
			return unrecorded(p)
		}
		for _, r := range ev.requests[p] {
			if why := r.Answer().Abnormal(); why != "" {
				return failed("request %s: %s", r.ID, why)
			}
			normal++
		}
	}
	return passed("%d of %d answers are normal", normal, normal)
}

func (ev *cellEvidence) checkNative() finding {
	requests := ev.requests[native]
	f := ev.allNormal(native)
	if f.verdict == result.Failed {
		f.detail = fmt.Sprintf("sent straight to %s, %s", strings.Join(requests[len(requests)-1].Workers, " and "), f.detail)
		if ev.split() {
			return f.withAdvice("FAIL_OR_BLOCKED_NATIVE_PD", "the engines cannot hand off even without the router: check their transfer settings and logs")
		}
	}
	return f
}

func (ev *cellEvidence) checkRouter() finding {
	if ev.stateBefore == nil {
		return inconclusive(noRouterState)
	}
	state := *ev.stateBefore
	if state.EventsLeft {
		return inconclusive("TensorRT-LLM deletes its KV events as they are read, so they were left to its own router").withAdvice("", "add --take-events, if no other router reads them")
	}
	f := ev.inService(state)
	if f.verdict != result.Passed || ev.routing != exact {
		return f
	}
	for _, r := range state.Replicas {
		if r.Cache != nil && state.TokenizerGiven && r.Cache.Tokens != "local" {
			return inconclusive("the tokenizer given was not used for %s: %s", r.Name, r.Cache.Note).
				withAdvice("PARTIAL_TOKENIZER_REFUSED", "give the very tokenizer and chat template that the engine uses, or none")
		}
	}
	return f
}

// inService passes if every replica was ready and, where routing is exact, attested.
func (ev *cellEvidence) inService(state routerState) finding {
	for _, r := range state.Replicas {
		candidates := slices.ContainsFunc(ev.candidates, func(w worker) bool { return w.Name == r.Name })
		switch {
		case !r.Ready:
			return failed("the router holds %s not ready: %s", r.Name, r.Reason)
		case ev.routing != exact || !candidates:
		case r.Cache == nil:
			return inconclusive("%s was not attested: %s", r.Name, r.Reason).withAdvice(blockedByAttestation, "read the router's log in the evidence")
		case r.Cache.Routing != exact:
			next := cmp.Or(r.Cache.Advice, "serve it with --routing prefix, which needs no attestation")
			return inconclusive("%s was not attested, at the step %q: %s", r.Name, r.Cache.Step, r.Cache.Reason).withAdvice(blockedByAttestation, next)
		}
	}
	if ev.routing == exact {
		return passed("all %d workers are ready, and %d attested", len(state.Replicas), len(ev.candidates))
	}
	return passed("all %d workers are ready", len(state.Replicas))
}

func (ev *cellEvidence) checkWarmUp() finding { return ev.allNormal(warmUp, cold) }

func (ev *cellEvidence) checkNormal() finding { return ev.allNormal(mainPhase) }

func (ev *cellEvidence) checkNegative() finding {
	if len(ev.requests[negative]) == 0 {
		return unrecorded(negative)
	}
	r := ev.requests[negative][0]
	if receipts := ev.receipts[r.ID]; len(receipts) > 0 {
		return failed("a request for an unknown model reached %s", receipts[0].Worker)
	}
	if r.Status != 404 {
		return failed("a request for an unknown model got status %d, not 404", r.Status)
	}
	return passed("404, and no worker has a receipt")
}
