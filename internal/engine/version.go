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
}

// About asks an engine about itself. On SGLang this goes through the scheduler, so it is not for polling.
func (c Client) About(ctx context.Context, kind inference.Engine) About {
	// Only these fields are read, since SGLang's reply also holds its keys.
	var reply struct {
		Version      string `json:"version"`
		BuildInfo    string `json:"build_info"`
		StreamsUsage bool   `json:"stream_response_default_include_usage"`
	}
	if path := versionPaths[kind]; path != "" {
		_, _ = c.get(ctx, path, &reply) // An unknown version is no reason not to serve.
	}
	if kind == inference.LlamaCpp {
		return About{Version: reply.BuildInfo}
	}
	return About{reply.Version, reply.StreamsUsage}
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
