//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"net"
	"os/exec"
	"slices"
	"testing"
	"time"
)

// Every engine serves the one model under both names.
const (
	model      = "smollm2"
	modelAlias = "smollm2-alias"
)

// engineKey is random, so that other users of the machine cannot guess it.
var engineKey = rand.Text()

// An engineSpec says how to start an engine and where to read its counters.
type engineSpec struct {
	kind    string // as the router's status names it
	program string // under cacheDir
	args    []string
	env     []string

	runningMetric   string
	generatedMetric string
}

var vllm = engineSpec{
	kind:    "vllm",
	program: "venv/bin/python",
	args: []string{
		// The `vllm` command fails in this wheel: it looks up a distribution named vllm.
		"-m", "vllm.entrypoints.launchers.api_server.entry",
		"--model", "model", "--served-model-name", model, modelAlias,
		// In bfloat16 a cache hit can flip a greedy choice, and most CPUs only emulate it.
		"--dtype", "float32",
		"--max-model-len", "2048", "--max-num-seqs", "4", "--block-size", "32",
		"--enforce-eager", "--enable-prompt-tokens-details",
	},
	env: []string{
		"VLLM_API_KEY=" + engineKey,
		"VLLM_ENABLE_RESPONSES_API_STORE=1",
		"VLLM_CPU_KVCACHE_SPACE=1",
		"VLLM_CACHE_ROOT=vllm-cache",
		// OpenMP threads spin while they wait, and would starve the other replica.
		"VLLM_CPU_OMP_THREADS_BIND=nobind", "OMP_NUM_THREADS=1",
		"VLLM_HOST_IP=127.0.0.1", "GLOO_SOCKET_IFNAME=lo",
		"VLLM_NO_USAGE_STATS=1", "DO_NOT_TRACK=1", "HF_HUB_OFFLINE=1",
	},
	runningMetric:   "vllm:num_requests_running",
	generatedMetric: "vllm:generation_tokens_total",
}

var llamacpp = engineSpec{
	kind:    "llamacpp",
	program: "llamacpp/bin/llama-server",
	args: []string{
		"--model", "model.gguf", "--alias", model + "," + modelAlias,
		"--ctx-size", "4096", "--parallel", "2", "--threads", "1", "--metrics", "--offline",
	},
	env:           []string{"LLAMA_API_KEY=" + engineKey, "OMP_NUM_THREADS=1"},
	runningMetric: "llamacpp:requests_processing",
	// tokens_predicted_total leaves out cancelled requests; decode steps count them.
	generatedMetric: "llamacpp:n_decode_total",
}

// withArgs and withEnv derive a spec; a later flag or variable overrides an earlier one.
func (s engineSpec) withArgs(args ...string) engineSpec {
	s.args = slices.Concat(s.args, args)
	return s
}

func (s engineSpec) withEnv(env ...string) engineSpec {
	s.env = slices.Concat(s.env, env)
	return s
}

type engine struct {
	*process
	endpoint
	spec    engineSpec
	address string
}

// startEngines starts an engine for each spec, named a, b and so on, all at
// once, and returns when all are healthy.
func startEngines(t *testing.T, specs ...engineSpec) []*engine {
	t.Helper()
	began := time.Now()
	engines := make([]*engine, len(specs))
	for i, spec := range specs {
		engines[i] = launchEngine(t, spec, string(rune('a'+i)), freeAddress(t))
	}
	for _, e := range engines {
		e.awaitHealthy(t)
		t.Logf("%s %s healthy after %v", e.spec.kind, e.name, time.Since(began).Round(time.Second))
	}
	return engines
}

func launchEngine(t *testing.T, spec engineSpec, name, address string) *engine {
	t.Helper()
	host, port, err := net.SplitHostPort(address)
	must(t, err)
	// Under nice, a busy engine cannot delay the router's health checks or the clients.
	args := slices.Concat([]string{installed(t, spec.program)}, spec.args, []string{"--host", host, "--port", port})
	cmd := exec.Command("nice", args...)
	cmd.Env = environment(spec.env...)
	return &engine{
		process:  startProcess(t, name, cmd),
		endpoint: endpoint{"http://" + address, engineKey},
		spec:     spec,
		address:  address,
	}
}

func (e *engine) awaitHealthy(t *testing.T) {
	t.Helper()
	e.await(t, 10*time.Minute, func() error { return e.answers(t.Context(), "/health") })
}

// restart replaces the engine with a cold one at the same address, which lives until t ends.
func (e *engine) restart(t *testing.T) {
	t.Helper()
	e.kill()
	*e = *launchEngine(t, e.spec, e.name, e.address)
	e.awaitHealthy(t)
}
