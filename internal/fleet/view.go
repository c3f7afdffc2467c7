package fleet

import (
	"maps"
	"slices"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/pd"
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
	leaving map[string]*Replica   // by URL
	healthy map[*Replica][]Member // each is a list of one
}

// Pool is the replicas that report one model.
type Pool struct {
	Model engine.Model
	// Ready replicas answer clients: the converged ones, and the decoders that have a way to.
	Ready     []Member
	Prefills  []Member
	Protocols []pd.Protocol // of the decoders
	// Healthy is Ready, and the replicas that would be if they were not draining.
	Healthy []Member
	// Busy replicas were ejected for answering their checks with 429 or 503, and may be back already.
	Busy []*Replica
	// These are 0 unless a member's context was measured. So is the longest if some member has no limit.
	ShortestContext, LongestContext int
}

// Member is a replica that takes new requests.
type Member struct {
	*Replica
	Weight  float64
	Facts   *Facts
	Alone   bool // it is a decoder that may serve without a prefill
	Context int  // the most tokens that it takes; 0 if there is no limit to keep to

	maxInFlight int // as measured, or 0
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

// LeavingAt is At for a replica that has been removed.
func (v *View) LeavingAt(url string) *Replica { return v.leaving[url] }

// Healthy returns r as a list of one if it is healthy, draining or not, and otherwise nil.
func (v *View) Healthy(r *Replica) []Member { return v.healthy[r] }

// CountHealthy returns the number of healthy replicas, of any role.
func (v *View) CountHealthy() int { return len(v.healthy) }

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

// hasStandIn reports whether another ready replica serves r's main model, in r's role.
func (v *View) hasStandIn(r *Replica) bool {
	pool := v.pools[r.listing.Models[0].ID]
	if pool == nil {
		return false
	}
	peers := pool.Ready
	if r.Role == config.Prefill {
		peers = pool.Prefills
	}
	return slices.ContainsFunc(peers, func(m Member) bool { return m.Replica != r })
}

func (f *Fleet) buildView() *View {
	v := &View{pools: map[string]*Pool{}, byURL: map[string]*Replica{}, leaving: map[string]*Replica{}, healthy: map[*Replica][]Member{}}
	mainModels := map[string]bool{}
	for _, r := range f.replicas {
		if r.leaving.Load() {
			v.leaving[r.Root] = r
			continue
		}
		r.renewLimits()
		v.byURL[r.Root] = r
		if r.state == Ready {
			v.healthy[r] = []Member{r.member()}
		}
		if !r.checked {
			v.Unchecked = append(v.Unchecked, r)
		}
		if len(r.listing.Models) == 0 {
			v.Starting++
			continue
		}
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
	for _, pool := range v.pools {
		pool.pair(f.Settings().RefuseFallback)
		pool.bound()
	}
	for _, r := range f.replicas {
		if !r.leaving.Load() && len(r.listing.Models) > 0 && (r.Role == "" || r.state != Ready || r.draining || v.pools[r.listing.Models[0].ID].has(r)) {
			v.Any.add(r)
		}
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

func (p *Pool) has(r *Replica) bool {
	return slices.ContainsFunc(p.Ready, func(m Member) bool { return m.Replica == r })
}

func (p *Pool) add(r *Replica) {
	switch {
	case r.state != Ready:
		if r.busy && !r.draining {
			p.Busy = append(p.Busy, r)
		}
	case r.Role != "" && r.facts.Protocol == nil:
	case r.Role == config.Prefill:
		if !r.draining {
			p.Prefills = append(p.Prefills, r.member())
		}
	default:
		p.Healthy = append(p.Healthy, r.member())
		if !r.draining {
			p.Ready = append(p.Ready, r.member())
		}
	}
}
