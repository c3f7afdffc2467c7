package dispatch

import (
	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/metrics"
)

// count puts a request that has ended into the metrics, and checks its prediction.
func (x *Exchange) count() {
	if x.series == nil {
		x.series = x.d.metrics.Series(x.Model, x.Replica)
	}
	if x.Usage.Reported {
		x.series.Tokens(x.Usage.Prompt, x.Usage.Completion, x.Usage.Cached)
	}
	if x.QueueWait > 0 {
		x.series.Queued(x.QueueWait)
	}
	x.series.Ended(x.RouteName(), x.Status, x.Cause, x.Duration)
	if x.Local != "" && x.Replica != "" {
		x.series.PrefilledLocally(x.Local)
	}
	if x.HandoffTime > 0 {
		x.series.HandedOff(x.HandoffTime)
	}
	if x.Prefill == "" {
		x.main.countPrediction(x.series, x.Usage, x.Cause == "")
	}
}

// countPrediction sets a seat's prediction beside the engine's own count.
func (s *seat) countPrediction(series *metrics.Series, usage inference.Usage, succeeded bool) {
	if s.target == nil {
		return
	}
	if s.trust == nil {
		series.Predicted(policyPrefix, s.match.fallback, s.cached, usage.Cached, usage.HasCached)
		return
	}
	usage.HasCached = usage.HasCached || usage.Reported && s.trust.ReportsHits
	series.Predicted(policyExact, "", s.cached, usage.Cached, usage.HasCached)
	if usage.Reported && succeeded {
		index := s.target.index
		s.trust.Witness.Compare(Outcome{Index: index, Prompt: s.counted, Cached: s.cached, Usage: usage, Evicted: int(index.Stats().Removed - s.evicted)})
	}
}
