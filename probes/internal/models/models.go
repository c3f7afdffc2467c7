// Package models looks up facts about models, and caches the hub's answers in the ledger.
package models

import (
	"context"
	"encoding/json/v2"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/hub"
	"github.com/warmgate/warmgate/probes/internal/ledger"
)

const (
	// cacheTTL bounds how long a branch is assumed not to have moved.
	cacheTTL   = 24 * time.Hour
	maxLookups = 8
)

// Info is what is known about a model. With an error, some or all of it is unknown.
type Info struct {
	hub.Facts
	Err error
}

// Denied is the status with which the hub refused the model, or 0.
func (a Info) Denied() int {
	if refusal, ok := errors.AsType[*hub.StatusError](a.Err); ok && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden) {
		return refusal.Status
	}
	return 0
}

// Name returns the name that a model is looked up by: its path if it is a folder relative to dir, or else its hub id
// and any revision.
func Name(model, revision, dir string) string {
	if filepath.IsAbs(model) {
		return model
	}
	if dir != "" {
		path := filepath.Join(dir, model)
		if _, err := os.Stat(path); err == nil || strings.HasPrefix(model, ".") {
			return path
		}
	}
	if revision != "" {
		return model + "@" + revision
	}
	return model
}

// Cache looks up models, and stores the results in the ledger. It is safe for concurrent use.
type Cache struct {
	ledger   *ledger.Ledger
	inquirer *hub.Inquirer
	// ReadOnly keeps results out of the ledger, for a dry run.
	ReadOnly bool
}

// NewCache returns a Cache that uses the hub named by the HF_* variables.
func NewCache(l *ledger.Ledger) *Cache { return &Cache{ledger: l, inquirer: hub.NewInquirer()} }

// Lookup returns what is known about each name. Its error comes from the ledger: a failed look-up is in that model's
// Info.
func (c *Cache) Lookup(ctx context.Context, names ...string) (map[string]Info, error) {
	infos, now := map[string]Info{}, time.Now()
	var missing []string
	err := c.ledger.Transact(func(tx ledger.Tx) error {
		for _, name := range names {
			if _, seen := infos[name]; seen {
				continue
			}
			stored, err := tx.ModelFacts(name, now.Add(-cacheTTL))
			if err != nil {
				return err
			}
			var facts hub.Facts
			if json.Unmarshal([]byte(stored), &facts) != nil {
				missing = append(missing, name)
			}
			infos[name] = Info{Facts: facts}
		}
		return nil
	})
	if err != nil || len(missing) == 0 {
		return infos, err
	}
	for i, found := range c.fetch(ctx, missing) {
		infos[missing[i]] = found
	}
	return infos, c.ledger.Transact(func(tx ledger.Tx) error {
		for _, name := range missing {
			// Local folders and incomplete look-ups are not cached.
			if a := infos[name]; a.Err == nil && !a.Created.IsZero() && !filepath.IsAbs(name) && !c.ReadOnly {
				encoded, _ := json.Marshal(a.Facts) // It was decoded from JSON.
				if err := tx.SetModelFacts(name, string(encoded), now); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (c *Cache) fetch(ctx context.Context, names []string) []Info {
	infos := make([]Info, len(names))
	slots := make(chan struct{}, maxLookups)
	var wg sync.WaitGroup
	for i, name := range names {
		slots <- struct{}{}
		wg.Go(func() {
			a := &infos[i]
			if filepath.IsAbs(name) {
				a.Facts, a.Err = hub.FolderFacts(name)
			} else {
				a.Facts, a.Err = c.inquirer.Facts(ctx, name)
			}
			<-slots
		})
	}
	wg.Wait()
	return infos
}
