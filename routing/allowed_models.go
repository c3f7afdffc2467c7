package routing

import (
	"net/http"
	"slices"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
)

// allowedModels is a tenant's [tenant.Rules.Models]. An empty list allows every model.
type allowedModels []string

// find is [view.find] among the allowed models. A model and its aliases are allowed
// together, and each adapter and other served name only by itself.
func (allowed allowedModels) find(v *view, name string) (p *pool, base string) {
	p, base = v.find(name)
	if p == nil || len(allowed) == 0 {
		return p, base
	}
	for _, entry := range allowed {
		listed, listedBase := v.find(entry)
		if listed == p && (listedBase == "" || listedBase == base || len(p.bases) == 1) {
			return p, base
		}
	}
	return nil, ""
}

// has reports whether the model that engines know by that name is allowed.
func (allowed allowedModels) has(v *view, model string) bool {
	if len(allowed) == 0 || slices.Contains(allowed, model) {
		return true
	}
	p, _ := allowed.find(v, model)
	return p != nil
}

// mayLoad reports whether engines may be asked for a name, which no replica needs to list yet.
func (allowed allowedModels) mayLoad(v *view, name string) bool {
	_, adapter := v.splitName(name)
	return allowed.has(v, name) || slices.Contains(allowed, adapter)
}

// adapterFields choose an adapter on SGLang or llama.cpp, whatever the request's model is.
var adapterFields = []string{"lora_path", "lora_id", "lora"}

func (allowed allowedModels) checkAdapterFields(request *Request) *inference.Error {
	if len(allowed) == 0 || request.NotCacheable {
		return nil
	}
	var values [3][]byte
	openai.Pick(request.Body, adapterFields, values[:])
	for i, value := range values {
		if value != nil {
			const message = `The tenant may use only some models, so it must name an adapter in "model", and not in %q.`
			return inference.Errorf(http.StatusBadRequest, "adapter_unsupported", message, adapterFields[i]).About(adapterFields[i])
		}
	}
	return nil
}
