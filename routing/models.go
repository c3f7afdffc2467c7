package routing

import (
	"encoding/json/jsontext"
	"maps"
	"net/http"
	"slices"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
)

// Models lists, by name, the models and aliases that can be served now, to a tenant that may use them all.
func (r *Router) Models() ([]Model, *inference.Error) { return r.view.Load().models(nil) }

// ModelsFor is Models without those that the tenant may not use.
func (r *Router) ModelsFor(tenant string) ([]Model, *inference.Error) {
	return r.view.Load().models(r.Tenants().For(tenant).Models)
}

func (v *view) models(allowed allowedModels) ([]Model, *inference.Error) {
	if len(v.all.ready) == 0 {
		// Clients that start together with the fleet would cache an empty list as the truth.
		return nil, errNoReplica
	}
	var models []Model
	for _, name := range slices.Sorted(maps.Keys(v.pools)) {
		if p, _ := allowed.find(v, name); p != nil && len(p.ready) > 0 {
			models = append(models, p.model.named(name))
		}
	}
	return models, nil
}

// Model returns the model or alias of that name, whether or not its replicas are ready.
func (r *Router) Model(name string) (Model, *inference.Error) { return r.view.Load().model(nil, name) }

// ModelFor is Model, for which a model that the tenant may not use does not exist.
func (r *Router) ModelFor(tenant, name string) (Model, *inference.Error) {
	return r.view.Load().model(r.Tenants().For(tenant).Models, name)
}

func (v *view) model(allowed allowedModels, name string) (Model, *inference.Error) {
	if p, _ := allowed.find(v, name); p != nil {
		return p.model.named(name), nil
	}
	return Model{}, v.unknownModel(name)
}

// Ready counts the replicas that can answer for a model now, or for any model if the name is empty.
func (r *Router) Ready(model string) int {
	if p := r.view.Load().pool(model); p != nil {
		return len(p.ready)
	}
	return 0
}

// Healthy counts the healthy replicas of any role, those that are draining included.
func (r *Router) Healthy() int { return len(r.view.Load().healthy) }

// named returns the model under that name, which may be an alias. It always has an entry.
func (m Model) named(name string) Model {
	if name != m.ID || m.Entry == nil {
		if m.Entry == nil {
			m.Entry = []byte(`{"id":"","object":"model"}`)
		}
		id, _ := jsontext.AppendQuote(nil, name) // Invalid UTF-8 is replaced.
		m.Entry = openai.Spliced(m.Entry, openai.Set("id", id))
	}
	m.ID = name
	return m
}

func (v *view) unknownModel(name string) *inference.Error {
	if len(v.all.ready) == 0 {
		return errNoReplica
	}
	err := inference.Errorf(http.StatusNotFound, causeUnknownModel, "The model %.200q does not exist. GET /v1/models lists those that do.", name)
	if v.starting > 0 {
		err.Message += " Some replicas are still starting, and their models are not known yet."
	}
	return err.About("model")
}

// Serves reports whether some replica lists a model, by any of the names that a request could give.
func (r *Router) Serves(name string) bool {
	p, _ := r.view.Load().find(name)
	return p != nil
}
