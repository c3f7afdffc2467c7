package engine

import (
	"context"
	"net/http"

	"github.com/warmgate/warmgate/inference"
)

var versionPaths = map[inference.Engine]string{inference.VLLM: "/version", inference.SGLang: "/server_info", inference.TRTLLM: "/version", inference.LlamaCpp: "/props"}

// Version asks an engine for its version, and returns "" if it does not report one. On SGLang the call goes
// through the scheduler, so do not poll it.
func (c Client) Version(ctx context.Context, kind inference.Engine) string {
	// Only these fields are read: SGLang's reply also holds its keys.
	var reply struct {
		Version   string `json:"version"`
		BuildInfo string `json:"build_info"`
	}
	if path := versionPaths[kind]; path != "" {
		_, _ = c.get(ctx, path, &reply) // An unknown version is no reason not to serve.
	}
	if kind == inference.LlamaCpp {
		return reply.BuildInfo
	}
	return reply.Version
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
