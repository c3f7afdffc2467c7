package engine

import (
	"context"
	"net/http"

	"github.com/warmgate/warmgate/inference"
)

var versionPaths = map[inference.Engine]string{inference.VLLM: "/version", inference.SGLang: "/server_info", inference.TRTLLM: "/version", inference.LlamaCpp: "/props"}

// About is what an engine says of itself in one place. What it does not say is left empty.
type About struct {
	Version string
	// StreamsUsage says that it was started to end streams with their usage even where the request does not ask.
	StreamsUsage bool
	Priorities   inference.PriorityScale
}

// About asks an engine about itself. On SGLang this goes through the scheduler, so it is not for polling.
func (c Client) About(ctx context.Context, kind inference.Engine) About {
	// Only these fields are read, since SGLang's reply also holds its keys.
	var reply struct {
		Version      string `json:"version"`
		BuildInfo    string `json:"build_info"`
		StreamsUsage bool   `json:"stream_response_default_include_usage"`

		LowPriorityFirst *bool    `json:"schedule_low_priority_values_first"`
		DefaultPriority  *float64 `json:"default_priority_value"`
	}
	if path := versionPaths[kind]; path != "" {
		_, _ = c.get(ctx, path, &reply) // An unknown version is no reason not to serve.
	}
	about := About{Version: reply.Version, StreamsUsage: reply.StreamsUsage}
	switch kind {
	case inference.VLLM:
		about.Priorities = inference.PriorityScale{Step: -1}
	case inference.SGLang:
		about.Priorities = sglangPriorities(reply.LowPriorityFirst, reply.DefaultPriority)
	case inference.TRTLLM:
		about.Priorities = inference.PriorityScale{Step: 0.5, Default: 0.5} // Its range is 0 to 1.
	case inference.LlamaCpp:
		about.Version = reply.BuildInfo
	default:
	}
	return about
}

// sglangPriorities takes two of SGLang's settings, each nil if it is unset or was not told.
func sglangPriorities(lowFirst *bool, byDefault *float64) inference.PriorityScale {
	if lowFirst == nil {
		return inference.PriorityScale{}
	}
	scale := inference.PriorityScale{Step: 1, UnsetGoesLast: byDefault == nil}
	if *lowFirst {
		scale.Step = -1
	}
	if byDefault != nil {
		scale.Default = *byDefault
	}
	return scale
}

// CheckKey fails if the engine refuses the key although it served its model list, as llama.cpp does.
func (c Client) CheckKey(ctx context.Context, kind inference.Engine) error {
	if kind == inference.LlamaCpp {
		if _, err := c.get(ctx, "/props", nil); StatusOf(err) == http.StatusUnauthorized {
			return err
		}
	}
	return nil
}
