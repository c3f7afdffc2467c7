package proxy

import (
	"bytes"
	"net/http"
	"net/url"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/dispatch"
	"github.com/warmgate/warmgate/internal/openai"
)

var modelsRoute = &openai.Route{Name: "/v1/models", Encoding: openai.NoBody, Methods: []string{http.MethodGet, http.MethodHead}}

func isModelsPath(path []byte) bool {
	rest, ok := bytes.CutPrefix(path, []byte(modelsRoute.Name))
	return ok && (len(rest) == 0 || rest[0] == '/')
}

// listModels answers with the engines' own entries, merged, or with the one that the path names.
func (c *call) listModels(path []byte) *inference.Error {
	view := c.server.parts.Fleet.View()
	if escaped := bytes.TrimPrefix(path[len(modelsRoute.Name):], []byte{'/'}); len(escaped) > 0 {
		name, err := url.PathUnescape(string(escaped))
		pool := view.PoolOf(name)
		if err != nil || pool == nil {
			return dispatch.UnknownModel(view, escaped)
		}
		c.answer(http.StatusOK, pool.Model.Renamed(name).Entry)
		return nil
	}
	if len(view.Any.Ready) == 0 {
		// An empty list would be cached as the truth by clients that start with the fleet.
		return dispatch.UnknownModel(view, nil)
	}
	body := []byte(`{"object":"list","data":[`)
	for i, model := range view.Models() {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, model.Entry...)
	}
	c.answer(http.StatusOK, append(body, "]}"...))
	return nil
}
