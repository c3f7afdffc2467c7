package engine

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/warmgate/warmgate/inference"
)

// Model is one entry of an engine's model list: a model, another name for it, or an adapter.
type Model struct {
	ID     string
	Entry  json.RawMessage // as the engine wrote it
	Root   string          // the hub id or folder that it was loaded from, if the engine reports one
	Parent string          // the base model, if this is an adapter
}

// Adapter returns m's name if it is an adapter, and otherwise "". An adapter's blocks are cached separately from
// its base model's.
func (m Model) Adapter() string {
	if m.Parent == "" {
		return ""
	}
	return m.ID
}

// Listing is an engine's model list, and the kind of engine that the reply shows it to be.
type Listing struct {
	Models    []Model
	Kind      inference.Engine
	Simulated bool
	Asked     time.Time // Of two lists that were read at once, the one asked for later is the newer.
}

// Same reports whether two lists route requests alike. It does not compare entries, which vLLM stamps with the time.
func (l Listing) Same(other Listing) bool {
	return slices.EqualFunc(l.Models, other.Models, func(a, b Model) bool { return a.ID == b.ID && a.Root == b.Root }) && l.ContextLength() == other.ContextLength()
}

// Lists reports whether the list has a model or adapter of that name.
func (l Listing) Lists(name string) bool {
	return slices.ContainsFunc(l.Models, func(m Model) bool { return m.ID == name })
}

// ContextLength is that of the main model, which its adapters share, or 0 if it is unknown.
func (l Listing) ContextLength() int {
	if len(l.Models) == 0 {
		return 0
	}
	return l.Models[0].ContextLength()
}

// kindByOwner maps the owned_by field of a model list to the engine that writes it.
var kindByOwner = map[string]inference.Engine{"vllm": inference.VLLM, "sglang": inference.SGLang, "tensorrt_llm": inference.TRTLLM, "llamacpp": inference.LlamaCpp}

// Models reads the engine's model list.
func (c Client) Models(ctx context.Context) (Listing, error) {
	var list struct{ Data []json.RawMessage }
	asked := time.Now()
	header, err := c.get(ctx, "/v1/models", &list)
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Kind: inference.Generic, Simulated: header.Get("X-Warmgate-Simulated") != "", Asked: asked}
	if strings.HasPrefix(header.Get("Server"), "llama.cpp") {
		listing.Kind = inference.LlamaCpp
	}
	seen := map[string]bool{"": true}
	for _, raw := range list.Data {
		var entry struct {
			ID      string `json:"id"`
			OwnedBy any    `json:"owned_by"`
			Aliases any    `json:"aliases"`
			Root    any    `json:"root"`
			Parent  any    `json:"parent"`
		}
		if json.Unmarshal(raw, &entry) != nil || seen[entry.ID] {
			continue
		}
		seen[entry.ID] = true
		root, _ := entry.Root.(string)
		parent, _ := entry.Parent.(string)
		listing.Models = append(listing.Models, Model{ID: entry.ID, Entry: raw, Root: root, Parent: parent})
		// llama.cpp lists a model's other names inside its entry.
		aliases, _ := entry.Aliases.([]any)
		for _, alias := range aliases {
			if name, _ := alias.(string); !seen[name] {
				seen[name] = true
				listing.Models = append(listing.Models, Model{Entry: raw}.Renamed(name))
			}
		}
		if owner, _ := entry.OwnedBy.(string); kindByOwner[owner] != "" {
			listing.Kind = kindByOwner[owner]
		}
	}
	if len(listing.Models) == 0 {
		return Listing{}, errors.New("GET /v1/models lists no model")
	}
	return listing, nil
}

// ResolveAdapter has a vLLM's resolvers look for an adapter, and load it. Every route that takes a model does that,
// and /tokenize runs no model. The status is 404 if they have no such adapter, and 400 if it would not load.
func (c Client) ResolveAdapter(ctx context.Context, name string) error {
	body, _ := json.Marshal(map[string]string{"model": name, "prompt": "a"}) // Strings always encode.
	_, err := c.do(ctx, http.MethodPost, "/tokenize", body, maxReply)
	return err
}

// Renamed returns the same entry under another id.
func (m Model) Renamed(id string) Model {
	fields := map[string]json.RawMessage{}
	// None of these fails: Entry was decoded as an object when it was read.
	_ = json.Unmarshal(m.Entry, &fields)
	fields["id"], _ = json.Marshal(id)
	entry, _ := json.Marshal(fields)
	return Model{ID: id, Entry: entry}
}
