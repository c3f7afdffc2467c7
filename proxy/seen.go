package proxy

import (
	"cmp"
	"net/http"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing"
)

// addSeen tells the router what was seen of a request whose engine has not counted all of it.
// It is called while the legs still have their connections.
func (f *forwarder) addSeen(outcome *routing.Outcome) {
	if f.lease == nil {
		return
	}
	a, seen := &f.answer, &outcome.Seen
	var final bool
	if a.leg != nil { // Otherwise the observer is still that of an earlier answer.
		seen.Output, final = a.observer.Output()
		seen.Background = a.observer.Background
		seen.ResponseID = cmp.Or(a.observer.ResponseID, f.request.routed.Response)
	}
	left := outcome.Cause == causeClientGone || outcome.Cause == causeClientStalled
	refused := a.leg != nil && a.head.Status >= http.StatusBadRequest
	// What an engine generated counts unless it failed before the client was sent any of it.
	seen.Worked = !refused && (outcome.Cause == "" || left || a.progress.texts > 0 || outcome.Usage.Completion > 0)
	seen.Final = final
	if !seen.Worked {
		return
	}
	if a.leg != nil {
		seen.Usage = a.observer.Usage
	}
	if !final {
		seen.Before, seen.After = f.unseenWork(left)
	}
	if seen.Usage.Prompt == 0 && f.request.routed.Record.PrefillTime > 0 {
		seen.Usage = f.handoff.reply.observer.Usage
	}
}

// unseenWork returns how long the engine may have generated without showing it, before and after the answer's text.
func (f *forwarder) unseenWork(clientLeft bool) (before, after time.Duration) {
	request, a, p := &f.request.routed, &f.answer, &f.answer.progress
	route, now := f.request.route, time.Now()
	switch {
	case f.target.conn == nil || a.leg != nil && a.observer.Background:
		return 0, 0
	case route.GeneratesUncounted():
		return now.Sub(f.target.sent), 0
	case route.AnswerAPI() == inference.Other:
		return 0, 0
	case !request.Stream && a.leg != nil && a.observer.Ended:
		return 0, 0
	case !request.Stream:
		return now.Sub(f.target.sent), 0
	}
	// These engines open a chat or a message with its first token. A wait after that is for hidden reasoning or a tool call.
	kind := f.target.slot.Engine.Kind
	opensLate := (kind == inference.VLLM || kind == inference.SGLang) && (request.API == inference.Chat || request.API == inference.Messages)
	if opensLate && !p.firstPiece.IsZero() {
		before = cmp.Or(p.firstText, now).Sub(p.firstPiece)
	}
	if clientLeft && request.Tools && !p.lastText.IsZero() {
		after = now.Sub(p.lastText)
	}
	return before, after
}
