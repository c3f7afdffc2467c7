package launch

import (
	"regexp"
	"strings"
)

// A failurePattern matches what engines, their libraries and container tools print when they fail for one cause.
type failurePattern struct {
	cause   Cause
	pattern *regexp.Regexp
}

func patternOf(cause Cause, messages ...string) failurePattern {
	return failurePattern{cause, regexp.MustCompile(strings.Join(messages, "|"))}
}

// failurePatterns are in order of precedence, since one fault leads to others: a gated model is then also missing.
var failurePatterns = []failurePattern{
	patternOf(DiskFull, `[Nn]o space left on device`, `Disk quota exceeded`),
	patternOf(MissingImage,
		// Not "Unable to find image locally", which is followed by a download.
		`pull access denied`, `manifest unknown`, `manifest for \S+ not found`, `no matching manifest for`,
		`No such image`, `failed to resolve reference`, `image not known`, `invalid reference format`),
	patternOf(MissingProgram,
		`executable file not found in`, `Error while finding module specification`, `python[\d.]*: No module named`,
		`python[\d.]*: can't open file`, `error while loading shared libraries`),
	patternOf(GatedModel,
		`trying to access a gated repo`, `Cannot access gated repo`, `is a gated repository`, `GatedRepoError`,
		`GET failed \(40[13]\)`),
	patternOf(RemoteCode,
		`contains custom code which must be executed`, `requires you to execute the configuration file`,
		"consider setting `trust_remote_code=True`"),
	patternOf(ContextTooLong,
		`larger than the available KV cache`, `larger than the maximum number of tokens that can be stored in KV cache`,
		`is greater than the derived (max_model_len|context_length)`),
	patternOf(OutOfMemory,
		`(CUDA|HIP|CUDA error:|cudaMalloc failed:) out of memory`, `OutOfMemoryError`, `\bMemoryError\b`, `std::bad_alloc`,
		`can't allocate memory`, `Cannot allocate memory`, `CUBLAS_STATUS_ALLOC_FAILED`,
		`No available memory for the cache blocks`, `less than desired [GC]PU memory utilization`,
		`less than requested memory for kv`, `less than the engine's budget`, `exceeds available Mamba cache blocks`,
		`Not enough (GPU )?memory`, `leave no GPU memory for the KV cache`, `The memory capacity is unbalanced`,
		`unable to allocate \S+ buffer`, `failed to allocate (buffer for \w+ cache|compute (pp |tg )?buffers)`),
	patternOf(TooFewGPUs,
		`larger than the number of available GPUs`, `invalid device ordinal`, `No CUDA GPUs are available`,
		`could not select device driver`),
	// This cause adds to the denylist. So it leaves out "failed to be inspected", which is a broken install, and a
	// model that names no architecture at all.
	patternOf(UnsupportedArchitecture,
		`Model architectures \['.+'\] are not supported for now`,
		`Model architecture \S+ (was supported in vLLM until|is not supported in-tree anymore)`,
		`but Transformers does not recognize this architecture`,
		`Cannot find model module\. '\w+' is not a registered model in the Transformers library \(only`,
		`The Transformers implementation of '\w+' is not compatible with vLLM`,
		`has no SG[Ll]ang implementation and the Transformers implementation is not compatible`,
		`Unknown architecture for AutoModelForCausalLM: \w`, `(unknown|unsupported) model architecture: '[^']`),
	patternOf(MissingModel,
		`is not a local folder and is not a valid model identifier`, `is not a valid git identifier`,
		`(Repository|Revision) Not Found for url`, `Invalid repository ID or local directory`, `Repo id must (be in the form|use alphanumeric)`,
		`does not appear to have a file named (config\.json|\S+\.(safetensors|bin))`, `Can't load the configuration of`,
		`couldn't find them in the cached files`, `LocalEntryNotFoundError`, `Cannot find any model weights`,
		`failed to open GGUF file`, `GET failed \(404\)`),
}

var (
	suggestedLength = regexp.MustCompile(`(?:estimated maximum model length is |can be stored in KV cache \(|` +
		`derived max_model_len \(\w+=|derived context_length \()(\d+)`)
	hubStatus = regexp.MustCompile(`\b(4\d\d) Client Error|GET failed \((4\d\d)\)|Client error '(4\d\d) `)

	// severity finds a line's level. The first match decides, since SGLang raises "ValueError: Warning: …" and also
	// logs warnings that mention errors.
	severity = regexp.MustCompile(`\b(?:WARNING|WARN|INFO|DEBUG|\w*Warning|Ignor(?:e|ing))\b|^[\d.]+ [WID] |\[[WID]\]|` +
		`(\w*(?:Error|Exception)\b|\berror\b)`)
	// harmless lines repeat the arguments, or tell of something that the engine works around.
	harmless = regexp.MustCompile(`non-default args|server_args=|Namespace\(|with config: |[Rr]etrying|[Ff]alling back|^\++ `)

	errorLine = regexp.MustCompile(`\w(Error|Exception): |(?i:\berror\b[:,] |error response|error loading)`)
	// followOnError matches what is printed after any failure, and so does not show the cause.
	followOnError = regexp.MustCompile(`See (root cause|stack trace)|validation errors? for|Received sigquit|KeyboardInterrupt|EOFError`)
)
