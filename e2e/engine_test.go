//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Every engine serves the one model, and those that can under a second name too.
const (
	model      = "smollm2"
	modelAlias = "smollm2-alias"
)

// cacheTokens is the size of each engine's KV cache and context: one long answer, or a few chats.
const cacheTokens = 2048

// engineKey is random, so that other users of the machine cannot guess it.
var engineKey = rand.Text()

// An engineSpec says how to start an engine and where to read its counters.
type engineSpec struct {
	kind    string // as the router's status names it
	program string // under cacheDir
	args    []string
	env     []string
	models  []string
	// prepare adds what must differ between launches.
	prepare func(*testing.T, engineSpec) engineSpec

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
		"--max-model-len", strconv.Itoa(cacheTokens), "--max-num-seqs", "4", "--block-size", "32",
		"--num-gpu-blocks-override", strconv.Itoa(cacheTokens/32 + 1), // vLLM keeps one block for itself
		"--enforce-eager", "--enable-prompt-tokens-details",
		// Only this wildcard binds VLLM_HOST_IP alone. Each start picks new ports.
		"--kv-events-config", `{"enable_kv_cache_events":true,"endpoint":"tcp://*:0","replay_endpoint":"tcp://*:0"}`,
	},
	models: []string{model, modelAlias},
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

var sglang = engineSpec{
	kind:    "sglang",
	program: "sglang/bin/python",
	args: []string{
		"-m", "sglang.launch_server", "--model-path", "model", "--served-model-name", model,
		"--api-key", engineKey, // no variable sets it
		"--device", "cpu", "--dtype", "float32", "--attention-backend", "torch_native",
		"--sampling-backend", "pytorch", "--grammar-backend", "none", "--disable-overlap-schedule",
		"--context-length", strconv.Itoa(cacheTokens), "--max-total-tokens", strconv.Itoa(cacheTokens),
		"--max-running-requests", "4", "--page-size", "16",
		"--enable-cache-report", "--enable-metrics",
		"--decode-log-interval", "1", // also how often the gauges are set
		"--sleep-on-idle", // or an idle replica takes a whole core
	},
	models: []string{model},
	env: []string{
		"SGLANG_USE_CPU_ENGINE=1", "SGLANG_CACHE_DIR=sglang-cache", "OMP_NUM_THREADS=1",
		"SGLANG_HOST_IP=127.0.0.1", "GLOO_SOCKET_IFNAME=lo", "DO_NOT_TRACK=1", "HF_HUB_OFFLINE=1",
	},
	prepare: func(t *testing.T, s engineSpec) engineSpec {
		addresses := strings.NewReplacer("ADDRESS:5557", freeAddress(t), "ADDRESS:6557", freeAddress(t))
		events := addresses.Replace(manualsEventConfig(t, "sglang serve"))
		// torch's default rendezvous listens on every interface.
		rendezvous := "SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE=file://" + filepath.Join(t.TempDir(), "rendezvous")
		return s.withArgs("--kv-events-config", events).withEnv(rendezvous)
	},
	runningMetric:   "sglang:num_running_reqs",
	generatedMetric: "sglang:generation_tokens_total",
}

var llamacpp = engineSpec{
	kind:    "llamacpp",
	program: "llamacpp/bin/llama-server",
	args: []string{
		"--model", "model.gguf", "--alias", model + "," + modelAlias,
		"--ctx-size", "4096", "--parallel", "2", "--threads", "1", "--metrics", "--offline",
	},
	models:        []string{model, modelAlias},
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
	batches map[int]int64 // how many batches of KV events each rank is known to have published
}

// startEngines starts an engine for each spec, named a, b and so on, all at
// once, and returns when all are healthy. They live until t ends, restarted or not.
func startEngines(t *testing.T, specs ...engineSpec) []*engine {
	t.Helper()
	began := time.Now()
	engines := make([]*engine, len(specs))
	for i, spec := range specs {
		engines[i] = launchEngine(t, spec, string(rune('a'+i)), freeAddress(t))
		t.Cleanup(func() { engines[i].stop() })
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
	launch := spec
	if spec.prepare != nil {
		launch = spec.prepare(t, spec)
	}
	// Under nice, a busy engine cannot delay the router's health checks or the clients.
	args := slices.Concat([]string{installed(t, spec.program)}, launch.args, []string{"--host", host, "--port", port})
	cmd := exec.Command("nice", args...)
	cmd.Env = environment(launch.env...)
	return &engine{
		process:  spawn(t, name, cmd),
		endpoint: endpoint{"http://" + address, engineKey},
		spec:     spec,
		address:  address,
		batches:  map[int]int64{},
	}
}

func (e *engine) awaitHealthy(t *testing.T) {
	t.Helper()
	e.await(t, 10*time.Minute, func() error { return e.answers(t.Context(), "/health") })
}

// restart replaces the engine with a cold one at the same address.
func (e *engine) restart(t *testing.T) {
	t.Helper()
	e.kill()
	*e = *launchEngine(t, e.spec, e.name, e.address)
	e.awaitHealthy(t)
}
