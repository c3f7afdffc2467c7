package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/probes/internal/launch"
)

// NotReady is the cause for an attached engine that did not answer in time.
const NotReady launch.Cause = "not_ready"

const queryTimeout = 30 * time.Second

// Worker is an engine, with what it reports about itself.
type Worker struct {
	launch.Worker
	Kind      inference.Engine
	Version   string
	Simulated bool
	Model     engine.Model
	Settings  engine.Settings
	Cache     engine.Cache
}

// otherModelError is an engine that works, but does not serve the model asked for.
type otherModelError struct{ wanted, served string }

func (e otherModelError) Error() string {
	return fmt.Sprintf("it serves %q, not %q", e.served, e.wanted)
}

// Await polls a worker until it answers or ctx ends, and describes it. An empty model means the first that it serves.
func (r *Connector) Await(ctx context.Context, w launch.Worker, model string) (Worker, error) {
	began := time.Now()
	var last error
	backoff := pause.Backoff{Min: 10 * time.Millisecond, Max: time.Second}
	for {
		found, err := r.query(ctx, w, model)
		found.Ready = cmp.Or(w.Ready, time.Since(began))
		status := engine.StatusOf(err)
		if status == http.StatusUnauthorized || status == http.StatusForbidden {
			return found, fmt.Errorf("%w: set WARMGATE_BACKEND_KEY to its key", err)
		}
		if err == nil || IsOtherModel(err) {
			return found, err
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		if !backoff.Wait(ctx) {
			return found, last
		}
	}
}

// IsOtherModel reports whether Await found an engine that serves other models only.
func IsOtherModel(err error) bool {
	_, ok := errors.AsType[otherModelError](err)
	return ok
}

func (r *Connector) query(waiting context.Context, w launch.Worker, model string) (Worker, error) {
	ctx, cancel := context.WithTimeout(waiting, queryTimeout)
	defer cancel()
	found, control := Worker{Worker: w}, r.Control(w.Backend)
	if err := control.Health(ctx); err != nil {
		return found, err
	}
	listing, err := control.Models(ctx)
	if err != nil {
		return found, err
	}
	found.Kind = cmp.Or(inference.Engine(w.Engine), listing.Kind)
	found.Simulated = listing.Simulated
	at := slices.IndexFunc(listing.Models, func(m engine.Model) bool { return model == "" || m.ID == model })
	if at < 0 {
		return found, otherModelError{model, listing.Models[0].ID}
	}
	found.Model = listing.Models[at]
	if err := control.CheckKey(ctx, found.Kind); err != nil {
		return found, err
	}
	found.Version = control.About(ctx, found.Kind).Version
	// An engine that does not report its settings still serves, so they are left unknown.
	found.Settings, _ = control.Settings(ctx, found.Kind, found.Model)
	if found.Cache, err = control.Cache(ctx, found.Kind); err != nil && waiting.Err() != nil {
		return found, err // The wait ended, so the error does not mean that the cache is unknown.
	}
	return found, nil
}

// AwaitFleet waits for all of a fleet's workers, and leaves out those that do not serve the fleet's model. Its error is a
// *launch.Failure, or ctx's error.
func (r *Connector) AwaitFleet(ctx context.Context, fleet *launch.Fleet) ([]Worker, error) {
	waiting, cancel := context.WithTimeout(ctx, cmp.Or(r.setup.Wait, time.Minute))
	defer cancel()
	all, errs := make([]Worker, len(fleet.Workers)), make([]error, len(fleet.Workers))
	var wg sync.WaitGroup
	for i, w := range fleet.Workers {
		wg.Go(func() { all[i], errs[i] = r.Await(waiting, w, fleet.Model) })
	}
	wg.Wait()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var workers []Worker
	for i, w := range all {
		lastOfRole := func() bool {
			return !slices.ContainsFunc(all, func(other Worker) bool { return other.Role == w.Role && other.Model.ID != "" })
		}
		err := errs[i]
		switch {
		case IsOtherModel(err) && !lastOfRole():
		case err != nil:
			return nil, &launch.Failure{Cause: NotReady, Worker: w.Name, Detail: err.Error()}
		case len(workers) > 0 && w.Model.ID != workers[0].Model.ID:
			detail := fmt.Sprintf("it serves %q, and %s serves %q: choose one with --model", w.Model.ID, workers[0].Name, workers[0].Model.ID)
			return nil, &launch.Failure{Cause: NotReady, Worker: w.Name, Detail: detail}
		default:
			workers = append(workers, w)
		}
	}
	return workers, nil
}

// Serving leaves out a fleet's converged part, or its disaggregated part, if no engine of that part serves the model.
// If neither part serves it, nothing is left out.
func (r *Connector) Serving(model string, all Running) Running {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	other := make([]bool, len(all))
	var wg sync.WaitGroup
	for i, b := range all {
		wg.Go(func() {
			listing, err := r.Control(b).Models(ctx)
			other[i] = err == nil && !slices.ContainsFunc(listing.Models, func(m engine.Model) bool { return m.ID == model })
		})
	}
	wg.Wait()
	kept := map[bool]bool{} // by whether the part is converged
	for i, b := range all {
		kept[b.Role == ""] = kept[b.Role == ""] || !other[i]
	}
	if !kept[true] && !kept[false] {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(b config.Backend) bool { return !kept[b.Role == ""] })
}

// ByRole splits workers into the candidates that the routing policy chooses among, and the decoders.
func ByRole(workers []Worker) (candidates, decoders []Worker) {
	for _, w := range workers {
		if w.Role == config.Decode {
			decoders = append(decoders, w)
		} else {
			candidates = append(candidates, w)
		}
	}
	return candidates, decoders
}
