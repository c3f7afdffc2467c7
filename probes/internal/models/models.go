// Package models looks up facts about models, and caches the hub's answers in the ledger.
package models

import (
	"context"
	"encoding/json/v2"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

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
	ledger *ledger.Ledger
	client *hub.MetadataClient
	// ReadOnly keeps results out of the ledger, for a dry run.
	ReadOnly bool
}

// NewCache returns a Cache that uses the hub named by the HF_* variables.
func NewCache(l *ledger.Ledger) *Cache { return &Cache{ledger: l, client: hub.NewMetadataClient()} }

// Lookup returns what is known about each name. Its error comes from the ledger: a failed look-up is in that model's
// Info.
func (c *Cache) Lookup(ctx context.Context, names ...string) (map[string]Info, error) {
	infos := map[string]Info{}
	var mu sync.Mutex
	lookups, ledgerFailed := errgroup.WithContext(context.WithoutCancel(ctx))
	lookups.SetLimit(maxLookups)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		lookups.Go(func() error {
			if ledgerFailed.Err() != nil {
				return nil // Each further name could wait a minute for the same lock.
			}
			info, err := c.Info(ctx, name)
			mu.Lock()
			defer mu.Unlock()
			infos[name] = info
			return err
		})
	}
	return infos, lookups.Wait()
}

// Info is Lookup for one name. Local folders and incomplete look-ups are not cached.
func (c *Cache) Info(ctx context.Context, name string) (info Info, err error) {
	if filepath.IsAbs(name) {
		info.Facts, info.Err = hub.FolderFacts(name)
		return info, nil
	}
	stored, err := c.ledger.ModelFacts(name, time.Now().Add(-cacheTTL))
	if err != nil || json.Unmarshal([]byte(stored), &info.Facts) == nil {
		return info, err
	}
	info.Facts, info.Err = c.client.Facts(ctx, name)
	if info.Err != nil || info.Created.IsZero() || c.ReadOnly {
		return info, nil
	}
	encoded, _ := json.Marshal(info.Facts) // It was decoded from JSON.
	return info, c.ledger.SetModelFacts(name, string(encoded), time.Now())
}
