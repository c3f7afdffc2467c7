package launch

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// A recipe is an engine's built-in start line. Its env and keyVariable also apply to a plan's own command.
type recipe struct {
	program     []string
	build       func(*builder)
	env         []string
	keyVariable string
}

var recipes = map[inference.Engine]recipe{
	inference.VLLM:     {[]string{"vllm", "serve"}, (*builder).vllm, []string{"VLLM_NO_USAGE_STATS=1"}, "VLLM_API_KEY"},
	inference.SGLang:   {[]string{"sglang", "serve"}, (*builder).sglang, nil, ""},
	inference.TRTLLM:   {[]string{"trtllm-serve"}, (*builder).trtllm, []string{"TRTLLM_NO_USAGE_STATS=1"}, ""},
	inference.LlamaCpp: {[]string{"llama-server"}, (*builder).llamacpp, nil, "LLAMA_API_KEY"},
}

// A builder adds to a line that so far has only its program.
type builder struct {
	line *startLine
	*expander
	plan.Deployment
	workerSpec
	key string
}

func (b *builder) add(words ...string) { b.line.words = append(b.line.words, b.words(words)...) }
func (b *builder) set(env ...string)   { b.line.env = append(b.line.env, b.variables(env)...) }

func (b *builder) addIf(wanted bool, words ...string) {
	if wanted {
		b.add(words...)
	}
}

// keepCollectivesLocal keeps the sockets of torch's process groups off other interfaces.
func (b *builder) keepCollectivesLocal() {
	name := "lo"
	if runtime.GOOS == "darwin" {
		name = "lo0"
	}
	b.set("GLOO_SOCKET_IFNAME="+name, "NCCL_SOCKET_IFNAME="+name)
}

func (b *builder) vllm() {
	// "vllm serve" deprecates --model, while the server's module parses a lone model and then ignores it.
	if program := b.line.words; program[len(program)-1] == "serve" {
		b.add("{model}")
	} else {
		b.add("--model={model}")
	}
	b.add("--revision={revision}", "--served-model-name={served-name}", "--host={host}", "--port={port}",
		"--tensor-parallel-size={tensor-parallel}", "--max-model-len={context-length}",
		"--gpu-memory-utilization={memory-utilization}", "--max-num-seqs={max-seqs}", "--enable-prompt-tokens-details",
		// vLLM binds an endpoint only if it holds "*" or "::", and older versions take tcp://*:0 for every interface.
		// This IPv4-mapped spelling makes every version bind the one address.
		`--kv-events-config={"enable_kv_cache_events":true,"publisher":"zmq",`+
			`"endpoint":"tcp://[::ffff:{host}]:{events-port}","replay_endpoint":"tcp://{host}:{replay-port}"}`)
	b.addIf(b.Profile.TrustRemoteCode, "--trust-remote-code")
	b.set("VLLM_HOST_IP={host}")
	b.keepCollectivesLocal()
	if b.role != "" {
		role := map[config.Role]string{config.Prefill: "kv_producer", config.Decode: "kv_consumer"}[b.role]
		b.add(`--kv-transfer-config={"kv_connector":"NixlConnector","kv_role":"` + role + `"}`)
		b.set("VLLM_NIXL_SIDE_CHANNEL_HOST={host}", "VLLM_NIXL_SIDE_CHANNEL_PORT={side-port}")
	}
}

func (b *builder) sglang() {
	b.add("--model-path={model}", "--revision={revision}", "--served-model-name={served-name}", "--host={host}", "--port={port}",
		"--tp-size={tensor-parallel}", "--context-length={context-length}",
		"--mem-fraction-static={memory-utilization}", "--max-running-requests={max-seqs}",
		"--page-size=16", "--enable-cache-report", "--enable-metrics",
		`--kv-events-config={"publisher":"zmq","bind":true,"endpoint":"tcp://{host}:{events-port}","replay_endpoint":"tcp://{host}:{replay-port}"}`)
	b.addIf(b.Profile.TrustRemoteCode, "--trust-remote-code")
	b.addIf(b.role != "", "--disaggregation-mode={role}", "--disaggregation-bootstrap-port={side-port}")
	b.sglangKey()
	b.set("SGLANG_HOST_IP={host}")
	b.keepCollectivesLocal()
	// torch's default rendezvous listens on every interface.
	b.line.env = append(b.line.env, "SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE=file://"+filepath.Join(b.scratch, b.name+".rendezvous"))
}

// sglangKey puts the key in a file, since no variable sets it and every user can read a command line. SGLang takes only
// one such file, and would read a value in it that starts with a dash as a flag.
func (b *builder) sglangKey() {
	args, _ := b.additions(b.Engine)
	switch {
	case b.key == "":
	case slices.Contains(slices.Concat(b.Engine.Program, args), "--config") || strings.HasPrefix(b.key, "-"):
		b.line.words = append(b.line.words, "--api-key="+b.key)
	default:
		b.line.options = filepath.Join(b.scratch, b.name+".yaml")
		b.line.words = append(b.line.words, "--config", b.line.options)
	}
}

func (b *builder) trtllm() {
	b.add("{model}", "--revision={revision}", "--host={host}", "--port={port}", "--tp_size={tensor-parallel}",
		"--max_seq_len={context-length}", "--kv_cache_free_gpu_memory_fraction={memory-utilization}", "--max_batch_size={max-seqs}")
	b.addIf(b.Profile.TrustRemoteCode, "--trust_remote_code")
	b.line.options = filepath.Join(b.scratch, b.name+".yaml")
	b.line.words = append(b.line.words, "--extra_llm_api_options="+b.line.options)
}

// llamacpp writes each value as a word of its own, since llama-server knows no --flag=value.
func (b *builder) llamacpp() {
	p := b.Profile
	if strings.HasSuffix(p.Model, ".gguf") || filepath.IsAbs(p.Model) || strings.HasPrefix(p.Model, ".") {
		b.add("--model", "{model}")
	} else {
		b.add("--hf-repo", "{model}")
		if p.Revision != "" {
			b.refuse("llama.cpp cannot download a pinned revision: name a .gguf file instead")
		}
	}
	b.add("--alias", "{served-name}", "--host", "{host}", "--port", "{port}", "--metrics")
	b.addIf(p.ContextLength > 0, "--ctx-size", "{context-length}")
	// Without one shared cache, each sequence would get only its share of the context.
	b.addIf(p.MaxSeqs > 0, "--parallel", "{max-seqs}", "--kv-unified")
}
