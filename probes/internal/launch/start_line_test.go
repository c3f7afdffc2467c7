package launch

import (
	"os/exec"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

func preview(t *testing.T, d plan.Deployment) string {
	t.Helper()
	lines, err := Preview(d)
	kit.Must(t, err)
	kit.Equal(t, "lines", len(lines), d.Topology.Workers())
	return strings.Join(lines, "\n") + "\n"
}

func TestBuiltInLines(t *testing.T) {
	for kind, want := range map[string]struct{ always, sized, split []string }{
		"vllm": {
			[]string{"vllm serve org/tiny ", "--served-model-name=tiny", "VLLM_HOST_IP=127.0.0.1", "VLLM_NO_USAGE_STATS=1", "tcp://[::ffff:127.0.0.1]:{events-port}"},
			[]string{"--revision=r1", "--tensor-parallel-size=2", "--max-model-len=4096", "--gpu-memory-utilization=0.85", "--max-num-seqs=8", "--trust-remote-code"},
			[]string{"kv_producer", "kv_consumer", "VLLM_NIXL_SIDE_CHANNEL_PORT={side-port}"},
		},
		"sglang": {
			[]string{"sglang serve --model-path=org/tiny ", "tcp://127.0.0.1:{events-port}", "--enable-metrics"},
			[]string{"--revision=r1", "--tp-size=2", "--context-length=4096", "--mem-fraction-static=0.85", "--max-running-requests=8", "--trust-remote-code"},
			[]string{"--disaggregation-mode=prefill", "--disaggregation-mode=decode"},
		},
		"trtllm": {
			[]string{"trtllm-serve org/tiny ", "--extra_llm_api_options="},
			[]string{"--revision=r1", "--tp_size=2", "--max_seq_len=4096", "--kv_cache_free_gpu_memory_fraction=0.85", "--max_batch_size=8", "--trust_remote_code"},
			nil,
		},
	} {
		d := plan.Deployment{Profile: plan.Profile{ID: "tiny", Model: "org/tiny"}, Engine: plan.Engine{Kind: kind}, Topology: plan.Converged}
		contains(t, preview(t, d), append(want.always, "--host=127.0.0.1 --port={port}")...)
		lacks(t, preview(t, d), append(want.split, "revision", "trust", "= ")...)
		d.Profile.Revision, d.Profile.TrustRemoteCode, d.Topology = "r1", true, plan.Disaggregated
		d.Profile.Sizing = plan.Sizing{TensorParallel: 2, ContextLength: 4096, MemoryUtilization: 0.85, MaxSeqs: 8}
		contains(t, preview(t, d), append(want.sized, want.split...)...)
	}
}

func TestBuiltInLinesBindNoWildcard(t *testing.T) {
	for kind := range recipes {
		d := plan.Deployment{Profile: plan.Profile{ID: "tiny", Model: "org/tiny"}, Engine: plan.Engine{Kind: string(kind)}, Topology: plan.Converged}
		lacks(t, preview(t, d), "tcp://*", "0.0.0.0", "[::]")
	}
}

func TestHowTheModelIsNamed(t *testing.T) {
	d := deployment(1, nil)
	d.Engine.Program = []string{"{role}/python", "-m", "vllm.entrypoints.launchers.api_server.entry"}
	contains(t, preview(t, d), " converged/python ", ".entry --model=org/tiny ")
	d.Engine = plan.Engine{Kind: "llamacpp"}
	contains(t, preview(t, d), "llama-server --hf-repo org/tiny --alias tiny --host 127.0.0.1 --port {port} --metrics\n")
	d.Profile.Model, d.Profile.ContextLength = "tiny.gguf", 512
	contains(t, preview(t, d), "--model tiny.gguf", "--ctx-size 512")
	kit.Equal(t, "served name", servedName(d), "tiny")
	d.Engine.Args = []string{"--alias", "other"}
	kit.Equal(t, "served name, overridden", servedName(d), "")
}

func TestAdditionsComeLast(t *testing.T) {
	d := deployment(0, map[string]string{"A": "all"})
	d.Topology, d.Engine.Args = plan.Topology{Prefills: 1, Decoders: 1}, []string{"--x=all", "--y={max-seqs}", `{"a":{"{role}":1}}`, "{{other}}"}
	d.Engine.Decode = plan.Additions{Args: []string{"--x={role}"}, Env: map[string]string{"A": "{role}"}}
	contains(t, preview(t, d), `--x=all '{"a":{"prefill":1}}' '{{other}}'`+"\n", "A=all A=decode ", `'{{other}}' --x=decode`+"\n")
}

func TestLinesThatCannotBeMade(t *testing.T) {
	for want, change := range map[string]func(*plan.Deployment){
		"{model} starts with a dash": func(d *plan.Deployment) { d.Profile.Model = "--trust-remote-code" },
		"{image} starts with a dash": func(d *plan.Deployment) {
			d.Engine.Image, d.Engine.Command = "--privileged", []string{"docker", "run", "{image}"}
		},
		"{revision} has no value":       func(d *plan.Deployment) { d.Engine.Args = []string{"--revision", "{revision}"} },
		"{context-length} has no value": func(d *plan.Deployment) { d.Engine.Env = map[string]string{"N": "{context-length}"} },
		"NUL":                           func(d *plan.Deployment) { d.Profile.Model = "a\x00b" },
		"pinned revision":               func(d *plan.Deployment) { d.Engine.Kind, d.Profile.Revision = "llamacpp", "r1" },
	} {
		d := deployment(1, nil)
		change(&d)
		_, err := Preview(d)
		kit.Equal(t, "cause", failureOf(t, err).Cause, BadStartLine)
		contains(t, err.Error(), want)
	}
}

func TestThePlansPlaceholdersAreOurs(t *testing.T) {
	values := newExpander(deployment(1, nil), workerSpec{}).values
	kit.Equal(t, "placeholders", len(values), len(plan.Placeholders))
	for _, name := range plan.Placeholders {
		_, known := values["{"+name+"}"]
		kit.Equal(t, name, known, true)
	}
}

func TestPreviewHidesSecrets(t *testing.T) {
	d := deployment(1, map[string]string{"HF_TOKEN": "one-hush", "HTTPS_PROXY": "http://me:two-hush@proxy", "HF_TOKEN_PATH": "/shown", "USE_AUTH": "true"})
	d.Engine.Args = []string{
		"--api-key=it's-hush", "-e", "MY_SECRET=four-hush", "--env=AWS_ACCESS_KEY_ID=five-hush", `--extra={"api_key": "six-hush"}`,
		"--max-num-batched-tokens", "8192", "--tokenizer=other/one",
	}
	lacks(t, preview(t, d), "hush")
	contains(t, preview(t, d), "/shown", "8192", "other/one", "USE_AUTH=true")
}

func TestAShellReadsQuotedWordsBack(t *testing.T) {
	for _, word := range []string{"", "a b", "it's", "$(x) `y` \\ !", "{a,b}", "{port}", "~", "*", "two\nlines\x1b[2J\\'é"} {
		lacks(t, quote(word), "\n", "\x1b")
		echoed, err := exec.CommandContext(t.Context(), "bash", "-c", "printf '[%s]' "+quote(word)).Output()
		kit.Must(t, err)
		kit.Equal(t, "word", string(echoed), "["+word+"]")
	}
}

func TestSGLangGetsItsKeyAsAFlagWhereAFileCannotHoldIt(t *testing.T) {
	for key, args := range map[string][]string{"-starts-with-a-dash": nil, "plain": {"--config", "own.yaml"}} {
		d := deployment(1, nil)
		d.Engine.Kind, d.Engine.Args = "sglang", args
		line, err := compose(d, workerSpecs(d.Topology)[0], key)
		kit.Must(t, err)
		contains(t, strings.Join(line.words, " "), "--api-key="+key)
		kit.Equal(t, "our own file", line.options, "")
	}
}
