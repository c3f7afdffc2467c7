package launch

import (
	"fmt"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

// noise is what engines print on their way up, whether or not they get there.
const noise = `Unable to find image 'vllm/vllm-openai:latest' locally
INFO 12-25 10:00:00 [utils.py:253] non-default args: {'model': 'CUDA out of memory', 'trust_remote_code': False}
WARNING 12-25 10:00:01 [interface.py:12] Failed to import from vllm._C: ModuleNotFoundError("No module named 'vllm._C'")
WARNING 12-25 10:00:01 [model.py:2660] User-specified max_model_len (9000) is greater than the derived max_model_len (n=8192)
ERROR 12-25 10:00:02 [repo_utils.py:65] Error retrieving safetensors: 404 Client Error. Repository Not Found for url: x, retrying 1 of 2
[2026-12-25 10:00:02] server_args=ServerArgs(model_path='No space left on device')
[2026-12-25 10:00:02] Warning: User-specified context_length (9000) is greater than the derived context_length (8192).
[2026-12-25 10:00:03 TP0] FooForCausalLM has no SGLang implementation, falling back to Transformers implementation.
file_download.py:807: UserWarning: Not enough free disk space to download the file.
0.00.052.373 W ggml_cuda_host_malloc: cudaMalloc failed: out of memory
`

func TestCauses(t *testing.T) {
	const core = "\x1b[0;36m(EngineCore pid=7)\x1b[0;0m ERROR 12-25 10:00:09 [core.py:1100] "
	for _, c := range []struct {
		cause          Cause
		length, status int
		log            string
	}{
		{OutOfMemory, 0, 0, core + "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."},
		{OutOfMemory, 0, 0, core + "ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_utilization`"},
		{OutOfMemory, 0, 0, "ValueError: Free memory on device cuda:0 (3.1/79.2 GiB) on startup is less than desired GPU memory utilization (0.92, 72.8 GiB)."},
		{OutOfMemory, 0, 0, "RuntimeError: Not enough memory. Please try to increase --mem-fraction-static."},
		{OutOfMemory, 0, 0, "0.00.052.373 E llama_model_load: error loading model: unable to allocate CUDA0 buffer"},
		{ContextTooLong, 23152, 0, core + "ValueError: To serve at least one request with the model's max seq len (131072), (16.0 GiB KV cache is needed, " +
			"which is larger than the available KV cache memory (2.83 GiB). Based on the available memory, the estimated maximum model length is 23152. Try"},
		{ContextTooLong, 8192, 0, "  Value error, User-specified max_model_len (9000) is greater than the derived max_model_len (max_position_embeddings=8192.0 or model_max_length=None in model's config.json)."},
		{ContextTooLong, 4096, 0, "ValueError: Warning: User-specified context_length (9000) is greater than the derived context_length (4096). This may lead"},
		{UnsupportedArchitecture, 0, 0, "  Value error, Model architectures ['NewForCausalLM'] are not supported for now. Supported architectures: dict_keys(['AfmoeForCausalLM'])"},
		{UnsupportedArchitecture, 0, 0, "  Value error, The checkpoint you are trying to load has model type `new` but Transformers does not recognize this architecture."},
		{UnsupportedArchitecture, 0, 0, "ValueError: Cannot find model module. 'NewForCausalLM' is not a registered model in the Transformers library (only relevant if"},
		{UnsupportedArchitecture, 0, 0, "ValueError: Unknown architecture for AutoModelForCausalLM: NewForCausalLM"},
		{UnsupportedArchitecture, 0, 0, "0.00.052.373 E llama_model_load: error loading model: unknown model architecture: 'new'"},
		{Crashed, 0, 0, "  Value error, Model architectures ['LlamaForCausalLM'] failed to be inspected. Please check the logs for more details."},
		{Crashed, 0, 0, "ValueError: Model architectures [] are not supported for now."},
		{Crashed, 0, 0, "ValueError: Cannot find model module. 'X' is not a registered model in the Transformers library and loading the custom model from auto_map failed."},
		{Crashed, 0, 0, "serve: error: unrecognized arguments: --nope"},
		{GatedModel, 0, 403, "huggingface_hub.errors.GatedRepoError: 403 Client Error. (Request ID: x)\nOSError: org/m is not a local folder and is not a valid model identifier\nOSError: You are trying to access a gated repo."},
		{MissingModel, 0, 401, "huggingface_hub.errors.RepositoryNotFoundError: 401 Client Error.\nOSError: org/m is not a local folder and is not a valid model identifier listed on"},
		{MissingModel, 0, 0, "0.00.052.300 E gguf_init_from_file: failed to open GGUF file 'm.gguf' (No such file or directory)"},
		{RemoteCode, 0, 0, "  Value error, The repository org/m contains custom code which must be executed to correctly load the model."},
		{MissingProgram, 0, 0, "/usr/bin/python3: Error while finding module specification for 'sglang.launch_server' (ModuleNotFoundError: No module named 'sglang')"},
		{MissingImage, 0, 0, "docker: Error response from daemon: pull access denied for nope, repository does not exist or may require 'docker login'"},
		{MissingImage, 0, 0, "docker: Error response from daemon: manifest for vllm/vllm-openai:v9 not found: manifest unknown"},
		{DiskFull, 0, 0, "ValueError: Model architectures ['X'] are not supported for now.\nOSError: [Errno 28] No space left on device"},
		{TooFewGPUs, 0, 0, "  Value error, World size (2) is larger than the number of available GPUs (1) in this node."},
	} {
		f := Failure{Cause: Crashed}
		f.explain(noise+c.log+"\nRuntimeError: Engine core initialization failed. See root cause above.\n", nil, nil)
		kit.Equal(t, c.log, fmt.Sprint(f.Cause, f.SuggestedLength, f.HTTPStatus), fmt.Sprint(c.cause, c.length, c.status))
		contains(t, f.Detail, c.log[len(c.log)-20:])
		lacks(t, f.Detail, "\x1b")
	}
}

func TestNeitherNoiseNorAnArgumentIsACause(t *testing.T) {
	const model = "Model architectures ['X'] are not supported for now"
	for _, cause := range []Cause{Crashed, TimedOut} {
		f := Failure{Cause: cause}
		f.explain(noise+"KeyError: cannot load "+model, []string{"--model=" + model}, nil)
		kit.Equal(t, "cause", f.Cause, cause)
	}
}

func TestDetailsSuitATerminal(t *testing.T) {
	kit.Equal(t, "detail", oneLine("a\x1b]0;x\a\xff\n"+strings.Repeat("é", 600)), "a ]0;x  "+strings.Repeat("é", 495)+"…")
}
