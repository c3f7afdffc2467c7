package dispatch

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
	if x.target == nil {
		return
	}
	basis := policyPrefix
	if x.witness != nil {
		basis = policyExact
	}
	x.series.Predicted(basis, x.match.fallback, x.cached, x.Usage.Cached, x.Usage.HasCached)
	if x.witness != nil && x.Usage.Reported && x.Cause == "" {
		x.witness.Compare(Outcome{Index: x.target.index, Prompt: x.counted, Cached: x.cached, Usage: x.Usage})
	}
}
