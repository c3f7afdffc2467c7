package inference

import "strconv"

// Engine names a kind of inference server, in the words of a backend's engine= key.
type Engine string

// The engines. Generic is any other server of the OpenAI API.
const (
	VLLM     Engine = "vllm"
	SGLang   Engine = "sglang"
	TRTLLM   Engine = "trtllm"
	LlamaCpp Engine = "llamacpp"
	Generic  Engine = "generic"
)

// PinRank returns what sends a request to one data-parallel rank: a header line, or a member for its body.
func (e Engine) PinRank(rank int) (header, member string) {
	switch e {
	case VLLM:
		return "X-Data-Parallel-Rank: " + strconv.Itoa(rank) + "\r\n", ""
	case SGLang:
		return "", `"routed_dp_rank":` + strconv.Itoa(rank)
	default:
		return "", ""
	}
}

// EventsNameSalts reports whether the engine's KV events say which adapter and salt a block belongs to.
func (e Engine) EventsNameSalts() bool { return e != TRTLLM }
