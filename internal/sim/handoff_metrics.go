package sim

// bytesPerToken is the size that a token's keys and values are said to have.
const bytesPerToken = 1 << 10

func held(s Stats) float64            { return float64(s.Held) }
func awaitingPeer(s Stats) float64    { return float64(s.AwaitingPeer) }
func expired(s Stats) float64         { return float64(s.Expired) }
func failedTransfers(s Stats) float64 { return float64(s.FailedTransfers) }
func pulledTokens(s Stats) float64    { return float64(s.PulledTokens) }
func pulls(s Stats) int               { return s.Pulls }
func sends(s Stats) int               { return s.Transfers - s.Pulls }

// vllmHandoffMetrics count transfers on the side that pulls.
func vllmHandoffMetrics(cfg Config) ([]metric, []histogram) {
	model := labels{"engine": "0", "model_name": cfg.Models[0]}
	external := labels{"engine": "0", "model_name": cfg.Models[0], "source": "external_kv_transfer"}
	failed := failedTransfers
	if cfg.Role == rolePrefill {
		failed = constant(0)
	}
	metrics := []metric{
		{"vllm:nixl_num_failed_transfers_total", model, failed},
		{"vllm:nixl_num_failed_notifications_total", model, constant(0)},
		{"vllm:nixl_num_kv_expired_reqs_total", model, expired},
		{"vllm:prompt_tokens_by_source_total", external, pulledTokens},
	}
	return metrics, []histogram{
		{"vllm:nixl_bytes_transferred", model, pulls, func(s Stats) float64 { return pulledTokens(s) * bytesPerToken }},
		{"vllm:nixl_xfer_time_seconds", model, pulls, constant(0)},
	}
}

// sglangHandoffMetrics count transfers on the side that sends.
func sglangHandoffMetrics(cfg Config) ([]metric, []histogram) {
	model := labels{"model_name": cfg.Models[0]}
	failedBootstraps := func(s Stats) float64 { return float64(s.FailedBootstraps + s.Expired) }
	metrics := []metric{
		{"sglang:num_bootstrap_failed_reqs_total", model, failedBootstraps},
		{"sglang:num_transfer_failed_reqs_total", model, failedTransfers},
	}
	if cfg.Role == roleDecode {
		return append(metrics, metric{"sglang:num_decode_transfer_queue_reqs", model, awaitingPeer}), nil
	}
	metrics = append(metrics,
		metric{"sglang:num_prefill_bootstrap_queue_reqs", model, func(s Stats) float64 { return awaitingPeer(s) - held(s) }},
		metric{"sglang:num_prefill_inflight_queue_reqs", model, held})
	return metrics, []histogram{
		{"sglang:kv_transfer_total_mb", model, sends, func(s Stats) float64 { return float64(s.SentTokens) * bytesPerToken / (1 << 20) }},
		{"sglang:kv_transfer_latency_ms", model, sends, constant(0)},
	}
}
