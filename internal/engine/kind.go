package engine

import (
	"context"
	"net/http"
	"strconv"
)

// Kind names an engine, in the words of a backend's engine= key.
type Kind string

// The engines. Generic is any other server of the OpenAI API.
const (
	VLLM     Kind = "vllm"
	SGLang   Kind = "sglang"
	TRTLLM   Kind = "trtllm"
	LlamaCpp Kind = "llamacpp"
	Generic  Kind = "generic"
)

var kindByOwner = map[string]Kind{"vllm": VLLM, "sglang": SGLang, "tensorrt_llm": TRTLLM, "llamacpp": LlamaCpp}

var versionPaths = map[Kind]string{VLLM: "/version", SGLang: "/server_info", TRTLLM: "/version", LlamaCpp: "/props"}

// Version asks an engine for its version. It is empty if the engine does not say.
// On SGLang this goes through the scheduler, so it is not for polling.
func (c Client) Version(ctx context.Context, kind Kind) string {
	// Only these fields are read: SGLang's reply also holds its keys.
	var reply struct {
		Version   string `json:"version"`
		BuildInfo string `json:"build_info"`
	}
	if path := versionPaths[kind]; path != "" {
		_, _ = c.get(ctx, path, &reply) // An unknown version is no reason not to serve.
	}
	if kind == LlamaCpp {
		return reply.BuildInfo
	}
	return reply.Version
}

// CheckKey fails if the engine refuses the key although it served its model list, as llama.cpp does.
func (c Client) CheckKey(ctx context.Context, kind Kind) error {
	if kind == LlamaCpp {
		if _, err := c.get(ctx, "/props", nil); StatusOf(err) == http.StatusUnauthorized {
			return err
		}
	}
	return nil
}

// PinRank returns what sends a request to one data-parallel rank: a header line, or a member for its body.
func (k Kind) PinRank(rank int) (header, member string) {
	switch k {
	case VLLM:
		return "X-Data-Parallel-Rank: " + strconv.Itoa(rank) + "\r\n", ""
	case SGLang:
		return "", `"routed_dp_rank":` + strconv.Itoa(rank)
	default:
		return "", ""
	}
}

// KeysNamespaces reports whether the engine's events say which adapter and salt a block belongs to.
func (k Kind) KeysNamespaces() bool { return k != TRTLLM }
