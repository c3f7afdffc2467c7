package sim

import (
	"net/http"
	"slices"
	"time"
)

// AdapterConfig is the part of a Config that describes its LoRA adapters.
type AdapterConfig struct {
	Adapters []string // LoRA adapters, each with its own cache entries and output
}

// modelRoutes are the routes that list an engine's models.
func modelRoutes() map[string]route {
	return map[string]route{"GET /v1/models": (*exchange).models}
}

func (x *exchange) models() error {
	var cards []object
	add := func(id, parent string) {
		card := object{"id": id, "object": "model", "created": time.Now().Unix()}
		cards = append(cards, card.with(x.dialect.modelCard(x.cfg, id, parent)))
	}
	for _, id := range x.cfg.Models {
		add(id, "")
	}
	for _, id := range x.cfg.Adapters {
		add(id, x.cfg.Models[0])
	}
	return x.reply(object{"object": "list", "data": cards})
}

// modelAncestry returns the fields of a model card by which vLLM and SGLang tell a model and its aliases from an
// adapter.
func modelAncestry(cfg Config, id, parent string) object {
	if parent != "" {
		return object{"root": id, "parent": parent, "max_model_len": nil}
	}
	return object{"root": cfg.Models[0], "parent": nil, "max_model_len": cfg.MaxModelLen}
}

// adapter returns the adapter that a request's model names, or "" for the base model.
func (e *Engine) adapter(model string) (string, error) {
	switch {
	case model == "" || slices.Contains(e.cfg.Models, model):
		return "", nil
	case slices.Contains(e.cfg.Adapters, model):
		return model, nil
	}
	return "", newError(http.StatusNotFound, "model", "The model `%s` does not exist.", model)
}
