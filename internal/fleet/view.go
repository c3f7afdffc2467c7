package fleet

import (
	"maps"
	"slices"

	"github.com/warmgate/warmgate/internal/engine"
)

// View is the fleet at one moment. It never changes.
type View struct {
	// Any is the pool of every replica, for requests that concern no model.
	Any Pool
	// Only is the pool of the fleet's one model, or nil if it has several.
	Only *Pool
	// Starting counts the replicas whose models are not known yet.
	Starting int
	// Unchecked replicas have just been added, and their first verdict is moments away.
	Unchecked []*Replica

	pools   map[string]*Pool // by model, and by the router's aliases
	byURL   map[string]*Replica
	answers map[*Replica]bool
}

// Pool is the replicas that report one model.
type Pool struct {
	Model engine.Model
	Ready []Member
	// Healthy is Ready, and the replicas that would be if they were not draining.
	Healthy []Member
	// Busy replicas were ejected for answering their checks with 429 or 503, and may be back already.
	Busy []*Replica
}

// Member is a replica that takes new requests.
type Member struct {
	*Replica
	Weight float64
}

// View returns the current view.
func (f *Fleet) View() *View { return f.view.Load() }

// Pool returns the pool of a model or alias, or nil if no replica has reported it.
func (v *View) Pool(model []byte) *Pool { return v.pools[string(model)] }

// PoolOf is Pool for a name that a view gave out earlier. The empty name is Any's.
func (v *View) PoolOf(model string) *Pool {
	if model == "" {
		return &v.Any
	}
	return v.pools[model]
}

// At returns the replica with that URL, or nil.
func (v *View) At(url string) *Replica { return v.byURL[url] }

// Answering reports whether r is healthy, draining or not.
func (v *View) Answering(r *Replica) bool { return v.answers[r] }

// Models lists, by name, the models and aliases that can be served now.
func (v *View) Models() []engine.Model {
	var models []engine.Model
	for _, name := range slices.Sorted(maps.Keys(v.pools)) {
		switch pool := v.pools[name]; {
		case len(pool.Ready) == 0:
		case pool.Model.ID == name:
			models = append(models, pool.Model)
		default:
			models = append(models, pool.Model.Renamed(name))
		}
	}
	return models
}

// hasStandIn reports whether another ready replica serves r's main model.
func (v *View) hasStandIn(r *Replica) bool {
	pool := v.pools[r.listing.Models[0].ID]
	return pool != nil && slices.ContainsFunc(pool.Ready, func(m Member) bool { return m.Replica != r })
}

func (f *Fleet) buildView() *View {
	v := &View{pools: map[string]*Pool{}, byURL: map[string]*Replica{}, answers: map[*Replica]bool{}}
	mainModels := map[string]bool{}
	for _, r := range f.replicas {
		if r.leaving.Load() {
			continue
		}
		v.byURL[r.Root], v.answers[r] = r, r.state == Ready
		if !r.checked {
			v.Unchecked = append(v.Unchecked, r)
		}
		if len(r.listing.Models) == 0 {
			v.Starting++
			continue
		}
		v.Any.add(r)
		// An ejected replica's models stay known, so that they are unavailable rather than not found.
		for _, model := range r.listing.Models {
			if v.pools[model.ID] == nil {
				v.pools[model.ID] = &Pool{Model: model}
			}
			v.pools[model.ID].add(r)
		}
		main := r.listing.Models[0].ID
		mainModels[main], v.Only = true, v.pools[main]
	}
	if len(mainModels) != 1 {
		v.Only = nil
	}
	// An alias never hides a model, and never leads to another alias.
	for alias, model := range f.Settings().Aliases {
		if pool := v.pools[model]; pool != nil && pool.Model.ID == model && v.pools[alias] == nil {
			v.pools[alias] = pool
		}
	}
	return v
}

func (p *Pool) add(r *Replica) {
	if r.state == Ready {
		p.Healthy = append(p.Healthy, Member{r, r.weight})
	}
	switch {
	case r.draining:
	case r.state == Ready:
		p.Ready = append(p.Ready, Member{r, r.weight})
	case r.busy:
		p.Busy = append(p.Busy, r)
	}
}
