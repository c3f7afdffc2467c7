package attest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
	"weak"

	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/hub"
	"github.com/warmgate/warmgate/routing/prompt"
)

// downloadTimeout bounds the fetch of a tokenizer, the largest of which are some 35 MB.
const downloadTimeout = 5 * time.Minute

// modelCache loads each tokenizer once, however many replicas serve its model.
type modelCache struct {
	mu      sync.Mutex
	entries map[string]*modelEntry
}

type modelEntry struct {
	loading sync.Mutex
	model   weak.Pointer[prompt.Model] // It goes when no replica's encoder uses it any more.
	err     error
	triedAt time.Time
}

// failureLife keeps a fleet's replicas from each trying a failed download in turn.
const failureLife = 5 * time.Second

var errNoTokenizer = errors.New("no tokenizer was given, or found in the Hugging Face cache")

// find returns the tokenizer of an engine's model. Only one that the operator names is ever downloaded.
func (c *modelCache) find(ctx context.Context, given map[string]string, model engine.Model) (*prompt.Model, error) {
	if source := cmp.Or(given[model.ID], given[""]); source != "" {
		return c.load(source, func() (string, error) {
			ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
			defer cancel()
			return hub.Fetch(ctx, source)
		})
	}
	for _, name := range []string{model.Root, model.ID} {
		if dir, err := hub.Find(name); name != "" && err == nil {
			return c.load(dir, func() (string, error) { return dir, nil })
		}
	}
	return nil, errNoTokenizer
}

func (c *modelCache) load(source string, locate func() (dir string, err error)) (*prompt.Model, error) {
	c.mu.Lock()
	if c.entries == nil {
		c.entries = map[string]*modelEntry{}
	}
	entry := c.entries[source]
	if entry == nil {
		entry = &modelEntry{}
		c.entries[source] = entry
	}
	c.mu.Unlock()

	entry.loading.Lock()
	defer entry.loading.Unlock()
	model := entry.model.Value()
	if model != nil || entry.err != nil && time.Since(entry.triedAt) < failureLife {
		return model, entry.err
	}
	dir, err := locate()
	if err == nil {
		model, err = prompt.Load(dir)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", source, err)
	}
	if !errors.Is(err, context.Canceled) { // That was one caller's own.
		entry.model, entry.err, entry.triedAt = weak.Make(model), err, time.Now()
	}
	return model, err
}
