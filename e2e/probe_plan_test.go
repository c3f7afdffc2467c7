//go:build e2e && linux

package e2e

import (
	"path/filepath"
	"testing"
)

// planOf is a plan with the model on one engine and no GPU. Tests add to it, as topologies.
func planOf(t *testing.T, modelFile string, engine params) params {
	t.Helper()
	profile := params{"id": model, "model": installed(t, modelFile), "context-length": cacheTokens, "max-seqs": 4}
	return params{"profiles": []params{profile}, "engines": []params{engine}, "gpus": "none"}
}

// These plans keep the built-in start lines, and add only what a CPU needs. The engine specs say why it does.

func vllmPlan(t *testing.T) params {
	t.Helper()
	return planOf(t, "model", params{
		"kind":    vllm.kind,
		"program": []string{installed(t, vllm.program), "-m", "vllm.entrypoints.launchers.api_server.entry"},
		"args":    []string{"--dtype=float32", "--block-size=32", "--enforce-eager"},
		"env": params{
			"VLLM_CPU_KVCACHE_SPACE": "1", "VLLM_CPU_OMP_THREADS_BIND": "nobind", "OMP_NUM_THREADS": "1",
			"VLLM_CACHE_ROOT": filepath.Join(installed(t, "."), "vllm-cache"),
			"UCX_TLS":         "tcp,self", "UCX_NET_DEVICES": "lo",
		},
	})
}

func sglangPlan(t *testing.T) params {
	t.Helper()
	return planOf(t, "model", params{
		"kind":    sglang.kind,
		"program": []string{installed(t, "sglang/bin/sglang"), "serve"},
		"args": []string{
			"--device=cpu", "--dtype=float32", "--attention-backend=torch_native", "--sampling-backend=pytorch",
			"--grammar-backend=none", "--disable-overlap-schedule", "--max-total-tokens=8192", "--sleep-on-idle",
		},
		"env": params{
			"SGLANG_USE_CPU_ENGINE": "1", "OMP_NUM_THREADS": "1",
			"SGLANG_CACHE_DIR": filepath.Join(installed(t, "."), "sglang-cache"),
		},
	})
}

func llamacppPlan(t *testing.T) params {
	t.Helper()
	return planOf(t, "model.gguf", params{
		"kind":    llamacpp.kind,
		"program": []string{installed(t, llamacpp.program)},
		"args":    []string{"--threads", "1", "--offline"},
		"env":     params{"OMP_NUM_THREADS": "1"},
	})
}
