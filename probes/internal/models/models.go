// Package models finds out what models are, and remembers in the ledger what the hub said.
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
	// keptFor bounds how long a branch is taken not to have moved.
	keptFor = 24 * time.Hour
	atOnce  = 8
)

// Answer is what is known of a model. With an error, some or all of it is unknown.
type Answer struct {
	hub.Facts
	Err error
}

// Denied is the status with which the hub refused the model, or 0.
func (a Answer) Denied() int {
	if refusal, ok := errors.AsType[*hub.StatusError](a.Err); ok && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden) {
		return refusal.Status
	}
	return 0
}

// Name is what a model is looked up by: an absolute path if it is beside dir, or else its hub id and any revision.
func Name(model, revision, dir string) string {
	if filepath.IsAbs(model) {
		return model
	}
	if path := filepath.Join(dir, model); dir != "" {
		if _, err := os.Stat(path); err == nil || strings.HasPrefix(model, ".") {
			return path
		}
	}
	if revision != "" {
		return model + "@" + revision
	}
	return model
}

// Library is safe for concurrent use.
type Library struct {
	ledger   *ledger.Ledger
	inquirer *hub.Inquirer
	// ReadOnly stores nothing, as a dry run must.
	ReadOnly bool
}

// NewLibrary asks the hub that the HF_* variables name.
func NewLibrary(l *ledger.Ledger) *Library { return &Library{ledger: l, inquirer: hub.NewInquirer()} }

// Look answers for each of the names. Its error is the ledger's: a look-up that fails is part of its answer.
func (l *Library) Look(ctx context.Context, names ...string) (map[string]Answer, error) {
	answers, now := map[string]Answer{}, time.Now()
	var missing []string
	err := l.ledger.Transact(func(tx ledger.Tx) error {
		for _, name := range names {
			if _, seen := answers[name]; seen {
				continue
			}
			stored, err := tx.ModelFacts(name, now.Add(-keptFor))
			if err != nil {
				return err
			}
			var facts hub.Facts
			if json.Unmarshal([]byte(stored), &facts) != nil {
				missing = append(missing, name)
			}
			answers[name] = Answer{Facts: facts}
		}
		return nil
	})
	if err != nil || len(missing) == 0 {
		return answers, err
	}
	for i, found := range l.fetch(ctx, missing) {
		answers[missing[i]] = found
	}
	return answers, l.ledger.Transact(func(tx ledger.Tx) error {
		for _, name := range missing {
			// A folder is read each time, and a look-up that was not whole is made again.
			if a := answers[name]; a.Err == nil && !a.Created.IsZero() && !filepath.IsAbs(name) && !l.ReadOnly {
				encoded, _ := json.Marshal(a.Facts) // It was decoded from JSON.
				if err := tx.SetModelFacts(name, string(encoded), now); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (l *Library) fetch(ctx context.Context, names []string) []Answer {
	answers, next := make([]Answer, len(names)), make(chan int)
	var asking sync.WaitGroup
	for range min(atOnce, len(names)) {
		asking.Go(func() {
			for i := range next {
				if a := &answers[i]; filepath.IsAbs(names[i]) {
					a.Facts, a.Err = hub.FolderFacts(names[i])
				} else {
					a.Facts, a.Err = l.inquirer.Facts(ctx, names[i])
				}
			}
		})
	}
	for i := range names {
		next <- i
	}
	close(next)
	asking.Wait()
	return answers
}
