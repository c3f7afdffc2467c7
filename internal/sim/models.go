package sim

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxLoadedAdapters bounds the adapters that clients can load.
const maxLoadedAdapters = 1 << 12

// AdapterConfig is the part of a Config that describes its LoRA adapters.
type AdapterConfig struct {
	Adapters []string // LoRA adapters, each with its own cache entries and output
	// OnDemand are the adapters that vLLM's resolvers find. Each is loaded and listed once a request has named it.
	OnDemand []string
}

// loadedAdapters are those that an engine has loaded since it started.
type loadedAdapters struct {
	mu    sync.Mutex
	names []string
}

func (l *loadedAdapters) list() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.names)
}

// add reports false if the adapter is loaded already, or if there is no room for it.
func (l *loadedAdapters) add(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Contains(l.names, name) || len(l.names) == maxLoadedAdapters {
		return false
	}
	l.names = append(l.names, name)
	return true
}

// modelRoutes are the routes that list an engine's models and add to them.
func modelRoutes() map[string]route {
	return map[string]route{
		"GET /v1/models":             (*exchange).models,
		"POST /v1/load_lora_adapter": loadingAdapter("vllm"),
		"POST /load_lora_adapter":    loadingAdapter("sglang"),
	}
}

func (x *exchange) models() error {
	var cards []object
	add := func(id, parent string) {
		card := object{"id": id, "object": "model", "created": time.Now().Unix()}
		cards = append(cards, card.with(x.dialect.modelCard(x.reported(), id, parent)))
	}
	for _, id := range x.cfg.Models {
		add(id, "")
	}
	for _, id := range slices.Concat(x.cfg.Adapters, x.loaded.list()) {
		add(id, x.cfg.Models[0])
	}
	return x.reply(object{"object": "list", "data": cards})
}

// reported returns the settings as the engine tells them.
func (e *Engine) reported() Config {
	cfg := e.cfg
	if e.weights() != 0 {
		cfg.ModelPath = cfg.modelPath() + "-other"
	}
	return cfg
}

// weights numbers the set of weights that the engine has.
func (e *Engine) weights() int {
	if e.faults.Load().OtherWeights {
		return 1
	}
	return 0
}

// modelAncestry returns the fields of a model card by which vLLM and SGLang tell a model and its aliases from an
// adapter.
func modelAncestry(cfg Config, id, parent string) object {
	if parent != "" {
		return object{"root": id, "parent": parent, "max_model_len": nil}
	}
	return object{"root": cfg.Models[0], "parent": nil, "max_model_len": cfg.MaxModelLen}
}

// loadingAdapter returns the route by which one kind of engine loads an adapter. It reads no file.
func loadingAdapter(engine string) route {
	return func(x *exchange) error {
		if x.cfg.Engine != engine {
			return x.notFound()
		}
		var req struct {
			Name string `json:"lora_name"`
		}
		if err := x.decode(&req); err != nil {
			return err
		}
		if req.Name == "" || slices.Contains(x.cfg.Models, req.Name) || x.hasAdapter(req.Name) || !x.loaded.add(req.Name) {
			return badRequest("lora_name", "The adapter %q cannot be loaded under that name.", req.Name)
		}
		return x.reply(object{"success": true})
	}
}

func (e *Engine) hasAdapter(name string) bool {
	return slices.Contains(e.cfg.Adapters, name) || slices.Contains(e.loaded.list(), name)
}

// adapter returns the adapter that a request's model selects, or "" for the base model.
func (x *exchange) adapter(model string) (string, error) {
	switch {
	case model == "" || slices.Contains(x.cfg.Models, model):
		return "", nil
	case x.cfg.Engine == "sglang":
		return x.sglangAdapter(model)
	case x.hasAdapter(model):
		return model, nil
	case x.cfg.Engine == "vllm" && slices.Contains(x.cfg.OnDemand, model):
		x.loaded.add(model)
		return model, nil
	}
	return "", unknownModel(model)
}

func unknownModel(model string) error {
	return newError(http.StatusNotFound, "model", "The model `%s` does not exist.", model)
}

// sglangAdapter takes the adapter from what follows a colon, and only on some routes. Any other name, even that of an
// adapter, gets the base model. Only the Responses API checks the name, and it applies no adapter.
func (x *exchange) sglangAdapter(model string) (string, error) {
	base, adapter, _ := strings.Cut(model, ":")
	switch x.r.URL.Path {
	case "/v1/chat/completions", "/v1/completions", "/v1/messages", "/v1/embeddings", "/v1/score":
		if adapter != "" && !x.hasAdapter(adapter) {
			return "", badRequest("", "Got LoRA adapter that has never been loaded: %s", adapter)
		}
		return adapter, nil
	case "/v1/responses":
		if !slices.Contains(x.cfg.Models, base) && !x.hasAdapter(base) {
			return "", unknownModel(model)
		}
	}
	return "", nil
}

// replyModel is the name that a reply carries. SGLang repeats the request's.
func (x *exchange) replyModel(asked, adapter string) string {
	if x.cfg.Engine == "sglang" {
		return cmp.Or(asked, x.cfg.Models[0])
	}
	return cmp.Or(adapter, x.cfg.Models[0])
}
