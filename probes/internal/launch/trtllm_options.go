package launch

import (
	"encoding/json/v2"
	"os"

	"github.com/warmgate/warmgate/probes/internal/plan"
)

// writeTRTLLMOptions writes TensorRT-LLM's options file. It uses JSON, which is valid YAML and has no quoting
// pitfalls.
func writeTRTLLMOptions(path string, d plan.Deployment, handoffKey string) error {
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
	content, err := json.Marshal(options, json.Deterministic(true))
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
