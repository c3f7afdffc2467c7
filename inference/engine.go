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

// PinRank returns what sends a request to one data-parallel rank: a header line, and perhaps a member for its body.
func (e Engine) PinRank(rank int) (header, member string) {
	switch e {
	case VLLM:
		return rankHeader(rank), ""
	case SGLang:
		// Its Messages route drops the member, and its older versions do not know the header.
		return rankHeader(rank), `"routed_dp_rank":` + strconv.Itoa(rank)
	default:
		return "", ""
	}
}

func rankHeader(rank int) string { return "X-Data-Parallel-Rank: " + strconv.Itoa(rank) + "\r\n" }

// PinsRank reports whether the engine heeds PinRank on that API. If not, it chooses the rank itself.
func (e Engine) PinsRank(api API) bool {
	switch e {
	case VLLM:
		return api == Chat || api == Completions || api == Messages
	case SGLang:
		return api != Other
	default:
		return true // It is shown as one rank.
	}
}

// EventsNameSalts reports whether the engine's KV events say which adapter and salt a block belongs to.
func (e Engine) EventsNameSalts() bool { return e != TRTLLM }
