package launch

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/warmgate/warmgate/probes/internal/ledger"
)

const (
	holdingKind   = "launch"
	recordVersion = 1
)

// A record is a launch's entry in the ledger. It has enough for other launches to avoid its ports and GPUs, and for a
// later run to stop it.
type record struct {
	Version    int     `json:"version"`
	ID         string  `json:"id"`
	Deployment string  `json:"deployment"`
	Owner      Process `json:"owner"`
	// Abandoned means that its owner, which may still run, could not stop it.
	Abandoned bool           `json:"abandoned,omitzero"`
	TempDir   string         `json:"temp_dir"`
	Workers   []workerRecord `json:"workers"`
}

type workerRecord struct {
	Name   string              `json:"name"`
	Ports  [portsPerWorker]int `json:"ports"`
	GPUs   []string            `json:"gpus"`
	Begun  bool                `json:"begun,omitzero"` // it may have been forked
	Stop   *stopLine           `json:"stop,omitzero"`
	Leader Process             `json:"leader,omitzero"`
}

var launchID = regexp.MustCompile(`^warmgate-[a-z0-9]+$`)

func decode(h ledger.Holding) (r record, err error) {
	err = json.Unmarshal([]byte(h.Record), &r)
	if r.Version > recordVersion {
		return r, fmt.Errorf("launch %d in the ledger was recorded by a newer warmgate", h.ID)
	}
	// The id names a folder that will be removed.
	if err != nil || !launchID.MatchString(r.ID) {
		return r, fmt.Errorf("launch %d in the ledger is damaged", h.ID)
	}
	return r, nil
}

func (r record) encode() (string, error) {
	encoded, err := json.Marshal(r)
	return string(encoded), err
}

func (r record) unique(w workerRecord) string { return r.ID + "-" + w.Name }
func (r record) scratch() string              { return filepath.Join(r.TempDir, r.ID) }

func (r record) gpus() (all []string) {
	for _, w := range r.Workers {
		all = append(all, w.GPUs...)
	}
	return all
}

// stopWorkers stops all the workers at once. It returns an error if any may still be running.
func (r record) stopWorkers(grace time.Duration, say func(string, ...any)) error {
	errs := make([]error, len(r.Workers))
	var stopping sync.WaitGroup
	for i, w := range r.Workers {
		if !w.Begun || w.Leader.PID != 0 && w.Leader.Boot != r.Owner.Boot {
			continue
		}
		stopping.Go(func() {
			if w.Stop != nil {
				// A stop line often fails because nothing is left to stop, so its failure is only reported.
				if err := w.Stop.run(stopLineTimeout); err != nil {
					say("%s: the stop line of %s failed: %v", r.Deployment, w.Name, err)
				}
			}
			g := group{leader: w.Leader, unique: r.unique(w)}
			if err := g.stop(grace); err != nil {
				errs[i] = fmt.Errorf("stop %s of %s: %w", w.Name, r.Deployment, err)
			}
		})
	}
	stopping.Wait()
	return errors.Join(errs...)
}
