package qualify

import (
	"math"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/probes/internal/client"
	"github.com/warmgate/warmgate/probes/internal/recorder"
)

func missing(w worker, metric string) finding {
	return inconclusive("%s has no counter %s", w.Name, metric).withAdvice("", "turn its metrics on (SGLang: --enable-metrics; vLLM: no --disable-log-stats), and let the probe reach /metrics")
}

const probeItIdle = "probe it while it has no other traffic: drain it, or launch one from a plan"

func servedOthers(w worker, metric string) finding {
	return inconclusive("%s also served others, so %s proves nothing", w.Name, metric).withAdvice("", probeItIdle)
}

// checkHits requires hits on a quarter of the prompt tokens, since the chat template's opening alone would give a few.
func (ev *cellEvidence) checkHits() finding {
	if ev.routing != exact {
		return unchecked("round-robin promises none")
	}
	holder := ev.candidates[len(ev.candidates)-1]
	metric := engine.MetricsOf(holder.Kind).Hits
	prompts := ev.mainPrompts(holder)
	hits, known := ev.mainIncrease(holder, metric)
	if metric == "" {
		metric = "the cached_tokens in its replies"
		for _, r := range ev.requests[mainPhase] {
			for _, receipt := range ev.receiptsAt(r, holder) {
				if cached := receipt.Answer().Usage.Details.Cached; cached != nil {
					hits += float64(*cached)
					known = true
				}
			}
		}
		if !known {
			return inconclusive("%s has no hit counter, and its replies have no cached_tokens", holder.Name).withAdvice("", "use a version of the engine that reports cached tokens")
		}
	}
	uncertain := ev.otherTraffic(holder, metric)
	switch {
	case !known:
		return missing(holder, metric)
	case prompts == 0 && uncertain.verdict != "": // No request went there, which the placement gate reports.
		return uncertain
	case hits == 0 || hits < float64(prompts)/4:
		return failed("%s rose by only %.0f on %s, for %d prompt tokens that share a cached prefix", metric, hits, holder.Name, prompts)
	case uncertain.verdict != "":
		return uncertain
	}
	return passed("%s rose by %.0f on %s, of %d prompt tokens", metric, hits, holder.Name, prompts)
}

func (ev *cellEvidence) checkTransfers() finding {
	_, f := ev.transfers()
	return f
}

// transfers returns how many transfers the engines report for the main phase, if they report any, and the gate's
// finding.
func (ev *cellEvidence) transfers() (*float64, finding) {
	if !ev.split() {
		return nil, unchecked("nothing is handed off")
	}
	if ev.decoders[0].Kind == inference.TRTLLM {
		return ev.reportedTransfers()
	}
	var total float64
	var uncertain finding
	metric := engine.MetricsOf(ev.decoders[0].Kind).Transfers
	for _, w := range ev.fleet.Workers {
		legs := 0
		for _, r := range ev.requests[mainPhase] {
			legs += len(ev.receiptsAt(r, w))
		}
		if !countsTransfers(w.Kind, w.Role) || legs == 0 {
			continue
		}
		n, known := ev.mainIncrease(w, metric)
		total += n
		shared := ev.otherTraffic(w, metric)
		switch {
		case !known:
			uncertain = missing(w, metric)
		case n < float64(legs):
			return &total, failed("%s rose by %.0f on %s, for %d requests", metric, n, w.Name, legs)
		case shared.verdict != "":
			uncertain = shared
		case math.Mod(n, float64(legs)) != 0: // Each tensor-parallel rank counts its own.
			uncertain = inconclusive("%s rose by %.0f on %s, which is not the same for each of its %d requests", metric, n, w.Name, legs).withAdvice("", "read its log")
		}
	}
	if uncertain.verdict != "" {
		return nil, uncertain
	}
	if total == 0 {
		return nil, inconclusive("no worker that counts transfers has a receipt")
	}
	return &total, passed("%s rose by %.0f, for %d requests", metric, total, len(ev.requests[mainPhase]))
}

// reportedTransfers reads TensorRT-LLM's report on each request, which other traffic cannot affect.
func (ev *cellEvidence) reportedTransfers() (*float64, finding) {
	var reports, transfers float64
	for _, r := range ev.requests[mainPhase] {
		for _, receipt := range ev.receiptsAt(r, ev.decoders...) {
			timing := timingOf(receipt)
			if timing != "" {
				reports++
			}
			if strings.Contains(timing, "server_kv_transfer") {
				transfers++
			}
		}
	}
	switch requests := float64(len(ev.requests[mainPhase])); {
	case transfers < reports:
		return &transfers, failed("only %.0f of the decoders' %.0f timing reports show a transfer", transfers, reports)
	case reports < requests:
		return nil, inconclusive("the decoders gave timings for %.0f of %.0f requests", reports, requests).withAdvice("", "start TensorRT-LLM 1.3 or later with return_perf_metrics: true")
	}
	return &transfers, passed("the decoders report server_kv_transfer for all %.0f requests", transfers)
}

func timingOf(receipt recorder.Receipt) string {
	events := slices.Collect(client.Events(receipt.Reply))
	if at := slices.IndexFunc(events, func(e client.Event) bool { return e.Name == client.MetricsEvent }); at >= 0 {
		return string(events[at].Data)
	}
	return receipt.ServerTiming
}
