package config

import (
	"fmt"
	"strings"
)

// An origin is where a user wrote something: "--retries", "WARMGATE_RETRIES" or "warmgate.yaml:7: retries".
type origin string

func (o origin) blame(err error) error { return fmt.Errorf("%s: %w", o, err) }

// An item is a scalar, or one element of a list, as it was written.
type item struct {
	origin
	text string
}

// A layer is what one source says, by setting. An entry with no items is an empty list.
type layer map[string][]item

// A draft is a Config being put together.
type draft struct {
	Config
	apiKeysFile, backendKeyFile, handoffKeyFile, adminTokenFile, clusterKeyFile string

	origins map[string]origin // of each setting that a user gave
}

func newDraft() *draft {
	d := &draft{origins: map[string]origin{}}
	for _, s := range d.settings() {
		if s.preset == "" {
			continue
		}
		if err := s.kind.set(s.preset); err != nil {
			panic(fmt.Sprintf("config: default of %s: %v", s.name, err))
		}
	}
	return d
}

// apply lays l over what the draft holds. Lists are replaced, not joined.
func (d *draft) apply(l layer) error {
	// All are cleared first, so that one layer can move a replica from one role to another.
	for _, s := range d.settings() {
		if _, given := l[s.name]; given && s.kind.isList() {
			s.kind.clear()
			d.origins[s.name] = origin(s.name)
		}
	}
	for _, s := range d.settings() {
		for _, it := range l[s.name] {
			if err := s.kind.set(strings.TrimSpace(it.text)); err != nil {
				return it.blame(err)
			}
			d.origins[s.name] = it.origin
		}
	}
	return nil
}
