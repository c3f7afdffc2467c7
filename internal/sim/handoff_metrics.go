package sim

import (
	"maps"

	"github.com/prometheus/client_golang/prometheus"
)

// bytesPerToken is the size that a token's keys and values are said to have.
const bytesPerToken = 1 << 10

// vllmHandoffMetrics count transfers on the side that pulls. As in vLLM, MooncakeConnector has none.
func vllmHandoffMetrics(cfg Config, model labels, s Stats) []prometheus.Metric {
	if cfg.Connector == "LMCacheConnectorV1" {
		return []prometheus.Metric{series("lmcache:num_retrieve_requests_total", model, 0)}
	}
	if !cfg.usesNIXL() {
		return nil
	}
	external := maps.Clone(model)
	external["source"] = "external_kv_transfer"
	failed := s.FailedTransfers
	if cfg.Role == rolePrefill {
		failed = 0
	}
	return []prometheus.Metric{
		series("vllm:nixl_num_failed_transfers_total", model, failed),
		series("vllm:nixl_num_failed_notifications_total", model, 0),
		series("vllm:nixl_num_kv_expired_reqs_total", model, s.Expired),
		series("vllm:prompt_tokens_by_source_total", external, s.PulledTokens),
		histogram("vllm:nixl_bytes_transferred", model, s.Pulls, float64(s.PulledTokens)*bytesPerToken),
		histogram("vllm:nixl_xfer_time_seconds", model, s.Pulls, 0),
	}
}

// sglangHandoffMetrics count transfers on the side that sends.
func sglangHandoffMetrics(role string, model labels, s Stats) []prometheus.Metric {
	if role == "" {
		return nil
	}
	failures := []prometheus.Metric{
		series("sglang:num_bootstrap_failed_reqs_total", model, s.FailedBootstraps+s.Expired),
		series("sglang:num_transfer_failed_reqs_total", model, s.FailedTransfers),
	}
	if role == roleDecode {
		return append(failures, series("sglang:num_decode_transfer_queue_reqs", model, s.AwaitingPeer))
	}
	sends := s.Transfers - s.Pulls
	return append(failures,
		series("sglang:num_prefill_bootstrap_queue_reqs", model, s.AwaitingPeer-s.Held),
		series("sglang:num_prefill_inflight_queue_reqs", model, s.Held),
		histogram("sglang:kv_transfer_total_mb", model, sends, float64(s.SentTokens)*bytesPerToken/(1<<20)),
		histogram("sglang:kv_transfer_latency_ms", model, sends, 0))
}
