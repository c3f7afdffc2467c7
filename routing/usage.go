package routing

import (
	"bytes"
	"cmp"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/prompt"
)

const (
	// textBytesPerToken is usual for English and code, where bytesPerToken errs on the low side.
	textBytesPerToken = 4
	// assumedTokenGap is the time for an output token on a replica whose pace has not been measured.
	assumedTokenGap = 50 * time.Millisecond
	// minPacedTokens is the shortest answer that shows a replica's pace.
	minPacedTokens = 8
	// Text has a space, an escape or a quote in nearly every sampleBytes. One such sample is taken in each sampleStride.
	sampleBytes, sampleStride = 256, 4 << 10
)

// CountsTenants reports whether anything goes by tenant, which it does if there are several or any has rules.
func (r *Router) CountsTenants() bool {
	roster := r.Tenants()
	return roster.Several || len(roster.Rules) > 0
}

// Estimated says which of a [Record.Tokens] are the router's estimates: "all", "cached" or "none".
func Estimated(tokens inference.Usage) string {
	switch {
	case !tokens.Reported:
		return "all"
	case !tokens.HasCached && tokens.Cached > 0:
		return "cached"
	default:
		return "none"
	}
}

// InFlightByTenant returns the number of requests on replicas, for each tenant that has some.
func (r *Router) InFlightByTenant() map[string]int {
	inFlight := map[string]int{}
	for _, e := range r.view.Load().endpoints {
		r.withLock(func() {
			for res := e.Replica.reservations.first; res != nil; res = res.later {
				if l := res.lease; res == l.held[0] && l.request.Pin == nil { // A pair counts once.
					inFlight[l.request.Tenant]++
				}
			}
		})
	}
	return inFlight
}

// sizePrompt guesses the prompt's tokens while the body is still there. Mostly its length will do, which costs nothing.
func (l *Lease) sizePrompt() {
	request := l.request
	switch {
	case request.NotCacheable:
	case l.prompt != nil && l.prompt.tokens > 1:
		request.promptSize = l.prompt.tokens
	case l.prompt == nil && l.router.CountsTenants() && hasEncodedData(request.Body):
		var sketch prompt.Sketch
		sketch.Read(request.API, "", request.Body)
		if request.promptSize = sketch.Tokens; sketch.Tokens > 1 {
			return
		}
		fallthrough // The prompt is in a field of one engine's own.
	default:
		request.promptSize = max(len(request.Body)/textBytesPerToken, 1)
	}
}

// hasEncodedData reports whether a body seems to hold media or token ids, whose length says little of their tokens.
func hasEncodedData(body []byte) bool {
	for at := 0; at+sampleBytes <= len(body); at += sampleStride {
		end := min(at+sampleStride, len(body))
		sample := body[end-sampleBytes : end]
		if bytes.IndexByte(sample, ' ') < 0 && bytes.IndexByte(sample, '"') < 0 {
			return true
		}
	}
	return false
}

// countTokens returns the tokens that a request has used, as it ends.
func (l *Lease) countTokens(outcome Outcome) inference.Usage {
	request, seen := l.request, outcome.Seen
	prefiller := cmp.Or(l.prefill, l.target)
	if l.target == nil {
		return inference.Usage{}
	}
	if seen.Background && request.NeedsNoModel { // The request reads a response whose prompt was counted when it was made.
		return inference.Usage{Completion: l.router.responses.countOutput(seen.ResponseID, seen.Output), Reported: seen.Final}
	}
	var tokens inference.Usage
	switch {
	case request.NeedsNoModel:
		return tokens
	case seen == Seen{}:
		tokens = outcome.Usage
	case !seen.Worked || prefiller.sentAt.Load() == 0:
		return tokens
	case seen.Final:
		tokens = seen.Usage
	case seen.Output == 0 && outcome.Cause != "" && prefiller.Replica.Verdict().stopsWork():
		return tokens
	default:
		tokens = seen.Usage
		tokens.Prompt = cmp.Or(tokens.Prompt, request.promptSize)
		tokens.Completion, tokens.Reported = l.estimateOutput(seen), false
	}
	if seen.Background {
		l.router.responses.countOutput(seen.ResponseID, tokens.Completion)
	}
	if tokens.Completion == seen.Output { // Otherwise the count rests on the pace itself.
		l.learnPace(seen.Output)
	}
	l.fillCached(&tokens, prefiller)
	return tokens
}

func (v Verdict) stopsWork() bool { return v.Symptom == Hung || v.Symptom == Asleep }

// fillCached takes the router's prediction where the engine has not said what was cached. Some engines never do.
func (l *Lease) fillCached(tokens *inference.Usage, prefiller *Reservation) {
	if tokens.Prompt == 0 || prefiller.rank == nil {
		return
	}
	*tokens = prefiller.check.complete(*tokens)
	prefiller.Replica.measure(func(m *measurements) {
		m.reportsCached = m.reportsCached || tokens.HasCached
		tokens.HasCached = tokens.HasCached || tokens.Reported && m.reportsCached
	})
	if tokens.HasCached {
		return
	}
	tokens.Cached = prefiller.cached
	if !prefiller.match.exact() { // The prediction is then a share of the prompt's text.
		tokens.Cached = int(int64(prefiller.cached) * int64(tokens.Prompt) / int64(max(prefiller.tokens, 1)))
	}
	tokens.Cached = min(tokens.Cached, tokens.Prompt)
}

// estimateOutput adds what the engine has generated out of sight, at its replica's pace, to the text that was seen.
func (l *Lease) estimateOutput(seen Seen) int {
	res, output := l.target, seen.Output
	if seen.Before+seen.After > 0 && !res.Replica.Verdict().stopsWork() {
		gap := res.Replica.measured().outputPace.gap()
		if waited := res.waitingAt.Load(); waited != 0 {
			seen.Before = min(seen.Before, time.Duration(res.Replica.clock(l.router.now())-waited))
		}
		before := int(seen.Before / gap)
		if !l.request.Stream {
			before -= res.uncached / outputPrice // That time began with the prefill.
		}
		// A tool call that was held back and then shown must not count twice.
		output = max(output, before*res.sequences) + int(seen.After/gap)*res.sequences
	}
	if res.maxTokens > 0 && l.request.API != inference.Other { // Another route may ignore the limit.
		output = min(output, res.maxTokens*res.sequences)
	}
	return output
}

// outputPace is how long a replica's recent answers took for a token of one sequence. The paces
// that judge its health will not do here, since they count events, and the router's own short requests.
type outputPace struct{ tokens, seconds float64 }

func (p outputPace) gap() time.Duration {
	if p.tokens == 0 {
		return assumedTokenGap
	}
	return max(time.Duration(p.seconds/p.tokens*float64(time.Second)), time.Millisecond)
}

// learnPace takes the output of an answer whose tokens were all seen or counted.
func (l *Lease) learnPace(output int) {
	const keep = 1 - 1.0/8
	res, record := l.target, &l.request.Record
	tokens := float64(output) / float64(res.sequences)
	if tokens < minPacedTokens {
		return
	}
	took := record.Duration - record.TTFT
	if record.TTFT == 0 || l.request.Tools { // A tool call may come all at once, so its time runs from the start.
		took = l.request.Arrived.Add(record.Duration).Sub(res.sent)
		tokens += float64(res.uncached / outputPrice)
	}
	res.Replica.measure(func(m *measurements) {
		m.outputPace = outputPace{keep*m.outputPace.tokens + tokens, keep*m.outputPace.seconds + took.Seconds()}
	})
}
