package fleet

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/pause"
)

const (
	// relistGap is the least time between two readings of the lists, however many requests name unknown models.
	relistGap = 250 * time.Millisecond
	// listTimeout keeps a hung replica from holding those requests. Its health check will read its list.
	listTimeout = 2 * time.Second

	// maxLoads bounds the names that engines are being asked for, or were asked for in vain within missLife.
	maxLoads = 256
	missLife = 5 * time.Second
	// loadTimeout leaves a resolver time to download an adapter.
	loadTimeout = time.Minute
	// maxAdapterName bounds the names that engines are asked for, since vLLM keeps each one for good.
	maxAdapterName = 512
)

const causeNotLoaded = "adapter_not_loaded"

// modelFinder implements routing.ModelFinder. It reads lists without a health check, which on SGLang generates text.
type modelFinder struct {
	fleet *Fleet
	// onDemand has the adapters that were loaded at a request's asking. It is guarded by fleet.mu.
	onDemand map[string]bool

	mu        sync.Mutex
	relisting bool
	relisted  chan struct{} // closed when the next reading to start has been applied; nil if no request waits for one
	loads     map[adapterName]*adapterLoad
}

// adapterName names an adapter of one base model, or of any if base is empty.
type adapterName struct{ base, adapter string }

// adapterLoad is one attempt to have an adapter loaded, which all requests for it share.
type adapterLoad struct {
	done chan struct{}
	err  *inference.Error
}

func newModelFinder(f *Fleet) *modelFinder {
	return &modelFinder{fleet: f, onDemand: map[string]bool{}, loads: map[adapterName]*adapterLoad{}}
}

func (m *modelFinder) Relist(ctx context.Context) {
	select {
	case <-m.nextRelist():
	case <-ctx.Done():
	}
}

func (m *modelFinder) nextRelist() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.relisted == nil {
		m.relisted = make(chan struct{})
	}
	if !m.relisting {
		m.relisting = true
		go m.relistWhileAwaited()
	}
	return m.relisted
}

func (m *modelFinder) relistWhileAwaited() {
	for relisted := m.takeRelisted(); relisted != nil; relisted = m.takeRelisted() {
		ctx, cancel := context.WithTimeout(m.fleet.closing, listTimeout)
		replicas := m.serving()
		m.apply(replicas, readLists(ctx, replicas), "")
		cancel()
		close(relisted)
		pause.For(m.fleet.closing, relistGap)
	}
}

func (m *modelFinder) takeRelisted() chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	relisted := m.relisted
	m.relisted, m.relisting = nil, relisted != nil
	return relisted
}

// serving lists the replicas that take new requests.
func (m *modelFinder) serving() []*Replica {
	m.fleet.mu.Lock()
	defer m.fleet.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.fleet.replicas), func(r *Replica) bool { return !r.takesRequests() })
}

// takesRequests is for a caller that holds fleet.mu.
func (r *Replica) takesRequests() bool { return r.state == Ready && !r.draining && !r.leaving }

// readLists returns the replicas' lists. One that cannot be read is empty, and the replica is left to its health check.
func readLists(ctx context.Context, replicas []*Replica) []engine.Listing {
	listings := make([]engine.Listing, len(replicas))
	var reading sync.WaitGroup
	for i, r := range replicas {
		reading.Go(func() { listings[i], _ = r.Client().Models(ctx) })
	}
	reading.Wait()
	return listings
}

// apply gives the replicas their new lists, and reports whether one has the adapter that they were asked to load, if any.
func (m *modelFinder) apply(replicas []*Replica, listings []engine.Listing, adapter string) (loaded bool) {
	f := m.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	changed := false
	for i, r := range replicas {
		switch listing := listings[i]; {
		case r.state != Ready || listing.Asked.Before(r.listing.Asked):
		case listing.Models[0].ID != r.listing.Models[0].ID:
			r.CheckSoon() // Another model needs more than its name to be known.
		default:
			changed = changed || !listing.Same(r.listing)
			r.listing.Models, r.listing.Asked = listing.Models, listing.Asked
		}
		loaded = loaded || r.listing.Lists(adapter)
	}
	if loaded && !m.onDemand[adapter] {
		m.forgetUnlisted()
		m.onDemand[adapter] = true
		changed = true
		f.log.Info("adapter loaded on demand", "adapter", adapter)
	}
	if changed {
		f.publish()
	}
	return loaded
}

// forgetUnlisted keeps onDemand within what the engines list. The caller holds fleet.mu.
func (m *modelFinder) forgetUnlisted() {
	listed := map[string]bool{}
	for _, r := range m.fleet.replicas {
		for _, model := range r.listing.Models {
			listed[model.ID] = true
		}
	}
	maps.DeleteFunc(m.onDemand, func(name string, _ bool) bool { return !listed[name] })
}

func (m *modelFinder) Load(ctx context.Context, base, adapter string) *inference.Error {
	load := m.startLoad(adapterName{base, adapter})
	if load == nil {
		return nil
	}
	select {
	case <-load.done:
		return load.err
	case <-ctx.Done():
		return nil
	}
}

func (m *modelFinder) Spread(base, adapter string) { m.startLoad(adapterName{base, adapter}) }

// startLoad returns the attempt for that name, or nil if none is to be made.
func (m *modelFinder) startLoad(name adapterName) *adapterLoad {
	// vLLM's resolver joins the name to its folder as it is, so a name must not lead out of that.
	if len(name.adapter) > maxAdapterName || !fs.ValidPath(name.adapter) {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if load := m.loads[name]; load != nil || len(m.loads) == maxLoads {
		return load
	}
	// The adapter's name may be the end of a far longer string, which must not be kept.
	name.adapter = strings.Clone(name.adapter)
	load := &adapterLoad{done: make(chan struct{})}
	m.loads[name] = load
	go m.runLoad(name, load)
	return load
}

func (m *modelFinder) runLoad(name adapterName, load *adapterLoad) {
	replicas := m.pickLoaders(name)
	loaded, err := m.askEngines(replicas, name.adapter)
	load.err = err
	close(load.done)
	if len(replicas) > 0 && !loaded {
		pause.For(m.fleet.closing, missLife)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.loads, name)
}

// askEngines reports whether one of the replicas has loaded the adapter, and now lists it.
func (m *modelFinder) askEngines(replicas []*Replica, adapter string) (loaded bool, _ *inference.Error) {
	ctx, cancel := context.WithTimeout(m.fleet.closing, loadTimeout)
	defer cancel()
	errs := make([]error, len(replicas))
	var asking sync.WaitGroup
	for i, r := range replicas {
		asking.Go(func() { errs[i] = r.Client().ResolveAdapter(ctx, adapter) })
	}
	asking.Wait()

	var found []*Replica
	broken := false
	for i, err := range errs {
		if err == nil {
			found = append(found, replicas[i])
		}
		broken = broken || engine.StatusOf(err) == http.StatusBadRequest
	}
	switch {
	case len(found) > 0 && m.apply(found, readLists(ctx, found), adapter):
		return true, nil
	case broken:
		const message = "An engine found the adapter %q, but could not load it. The engine's log says why."
		return false, inference.Errorf(http.StatusBadRequest, causeNotLoaded, message, adapter).About("model")
	case ctx.Err() != nil:
		return false, inference.Errorf(http.StatusServiceUnavailable, causeNotLoaded, "An engine did not say in time whether it has the adapter %q.", adapter)
	default:
		return false, nil
	}
}

// pickLoaders returns, for each base model and role, a random vLLM that lacks the adapter. No other engine has resolvers.
func (m *modelFinder) pickLoaders(name adapterName) []*Replica {
	type group struct {
		base string
		role config.Role
	}
	f := m.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	picked := map[group]*Replica{}
	for _, i := range rand.Perm(len(f.replicas)) {
		r := f.replicas[i]
		if !r.takesRequests() || r.listing.Kind != inference.VLLM {
			continue
		}
		g := group{r.listing.Models[0].ID, r.Role}
		if picked[g] == nil && g.base == cmp.Or(name.base, g.base) && !r.listing.Lists(name.adapter) {
			picked[g] = r
		}
	}
	return slices.Collect(maps.Values(picked))
}
