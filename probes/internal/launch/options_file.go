package launch

import (
	"encoding/json/v2"
	"os"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// writeOptions writes an engine's private options file. It uses JSON, which is valid YAML and has no quoting pitfalls.
func (r *run) writeOptions(path string) error {
	options := map[string]any{"api-key": r.Key}
	if inference.Engine(r.deployment.Engine.Kind) == inference.TRTLLM {
		options = trtllmOptions(r.deployment, r.HandoffKey)
	}
	content, err := json.Marshal(options, json.Deterministic(true))
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

func trtllmOptions(d plan.Deployment, handoffKey string) map[string]any {
	cache := map[string]any{"event_buffer_max_size": 4096}
	if share := d.Profile.MemoryUtilization; share > 0 {
		cache["free_gpu_memory_fraction"] = share // Some versions let this section replace the flag's.
	}
	options := map[string]any{"kv_cache_config": cache, "return_perf_metrics": true, "perf_metrics_max_requests": 1000}
	if d.Topology.Converged == 0 {
		options["cache_transceiver_config"] = map[string]any{"backend": "DEFAULT", "kv_transfer_timeout_ms": 60_000}
		if handoffKey != "" {
			options["internal_request_auth_key"] = handoffKey
		}
	}
	return options
}
