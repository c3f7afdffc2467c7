package proxy

import (
	"bytes"
	"net/http"
	"net/url"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
)

var modelsRoute = &openai.Route{Name: "/v1/models", Encoding: openai.NoBody, Methods: []string{http.MethodGet, http.MethodHead}}

func isModelsPath(path []byte) bool {
	rest, ok := bytes.CutPrefix(path, []byte(modelsRoute.Name))
	return ok && (len(rest) == 0 || rest[0] == '/')
}

// listModels answers with the engines' own entries, merged, or with the one that the path names.
func (c *call) listModels(path []byte) *inference.Error {
	router, tenant := c.server.router, c.forwarder.request.routed.Tenant
	if escaped := bytes.TrimPrefix(path[len(modelsRoute.Name):], []byte{'/'}); len(escaped) > 0 {
		name, err := url.PathUnescape(string(escaped))
		if err != nil {
			name = string(escaped)
		}
		model, refusal := router.ModelFor(tenant, name)
		if refusal == nil {
			c.answer(http.StatusOK, model.Entry)
		}
		return refusal
	}
	models, refusal := router.ModelsFor(tenant)
	if refusal != nil {
		return refusal
	}
	body := []byte(`{"object":"list","data":[`)
	for i, model := range models {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, model.Entry...)
	}
	c.answer(http.StatusOK, append(body, "]}"...))
	return nil
}
