package config

import (
	"fmt"
	"maps"
	"strings"
)

// An origin is where a user wrote something: "--retries", "WARMGATE_RETRIES" or "warmgate.yaml:7: retries".
type origin string

func (o origin) wrap(err error) error { return fmt.Errorf("%s: %w", o, err) }

// An item is a scalar, or one element of a list, as it was written.
type item struct {
	origin
	text string
}

// A layer holds the items that one source (flags, variables or the file) gives for each setting.
// An entry with no items is an empty list.
type layer map[string][]item

// A builder assembles a Config from layers.
type builder struct {
	Config
	apiKeysFile, backendKeyFile, handoffKeyFile, adminTokenFile, clusterKeyFile string

	origins map[string]origin // of each setting that a user gave
	items   layer             // those that are in force
}

func newBuilder() *builder {
	b := &builder{origins: map[string]origin{}, items: layer{}}
	for _, s := range b.settings() {
		if s.defaultText == "" {
			continue
		}
		if err := s.value.Set(s.defaultText); err != nil {
			panic(fmt.Sprintf("config: default of %s: %v", s.name, err))
		}
	}
	return b
}

// apply overrides the settings that l gives. Lists are replaced, not joined.
func (b *builder) apply(l layer) error {
	maps.Copy(b.items, l)
	// Every list is cleared first, so that one layer can move a replica from one role to another.
	for _, s := range b.settings() {
		if _, given := l[s.name]; given && s.value.IsList() {
			s.value.Clear()
			b.origins[s.name] = origin(s.name)
		}
	}
	for _, s := range b.settings() {
		for _, it := range l[s.name] {
			if err := s.value.Set(strings.TrimSpace(it.text)); err != nil {
				return it.wrap(err)
			}
			b.origins[s.name] = it.origin
		}
	}
	return nil
}
