package routing

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/pd"
)

// view is the endpoints at one moment, sorted into pools. It never changes, so requests read it without a lock.
type view struct {
	endpoints []Endpoint
	pools     map[string]*pool // by model and by alias
	// all is the pool for requests that concern no model.
	all pool
	// only is the pool of the fleet's one model, or nil if it has several.
	only *pool

	byURL     map[string]*Replica
	removed   map[string]*Replica      // by URL
	healthy   map[*Replica][]*Endpoint // each is a list of one, to serve as a pool
	lagging   map[*Replica][]*Endpoint
	unchecked []*Replica
	starting  int // replicas whose models are not known yet
}

// pool is the replicas that serve one model.
type pool struct {
	model Model
	// ready replicas answer clients: the converged ones, and the decoders that have a prefill or may serve alone.
	ready     []*Endpoint
	prefills  []*Endpoint
	protocols []pd.Protocol // of the decoders
	// healthy is ready, and the replicas that would be if they were not draining.
	healthy    []*Endpoint
	overloaded []*Replica
	contexts   contextRange

	// The rest describes an adapter's replicas, whether they are healthy or not.
	bases        []string // their main models
	onlyOnSGLang bool
	onDemand     bool
	nextSpread   atomic.Int64 // when the [ModelFinder] may be asked again, as time since the router started
}

var genericEngine = &EngineInfo{Kind: inference.Generic}

func newView(endpoints []Endpoint, s *Settings) *view {
	v := &view{
		endpoints: endpoints,
		pools:     map[string]*pool{},
		byURL:     map[string]*Replica{},
		removed:   map[string]*Replica{},
		healthy:   map[*Replica][]*Endpoint{},
		lagging:   map[*Replica][]*Endpoint{},
	}
	var listed []*Endpoint // those whose models are known
	for i := range endpoints {
		e := &endpoints[i]
		e.Weight = cmp.Or(e.Weight, 1)
		e.Engine = cmp.Or(e.Engine, genericEngine)
		e.servesAlone = e.Replica.Role == Decode && e.Engine.Protocol != nil && e.Engine.Protocol.Traits().ServesWhole && !s.RequirePrefill
		if v.add(e) {
			listed = append(listed, e)
		}
	}
	for _, p := range v.pools {
		p.dropUnpairedDecoders()
		p.dropReplaced()
	}
	mainModels := map[string]bool{}
	for _, e := range listed {
		v.only = v.pools[e.Models[0].ID]
		mainModels[v.only.model.ID] = true
		if e.Replica.Role == Converged || e.Health != Healthy || e.Draining || e.Terminating || slices.Contains(v.only.ready, e) {
			v.all.add(e)
		}
	}
	v.all.ready = slices.DeleteFunc(v.all.ready, func(e *Endpoint) bool { return e.Terminating && !e.stillServes })
	if len(mainModels) != 1 {
		v.only = nil
	}
	// An alias never hides a model, and never leads to another alias.
	for alias, model := range s.Aliases {
		if p := v.pools[model]; p != nil && p.model.ID == model && v.pools[alias] == nil {
			v.pools[alias] = p
		}
	}
	return v
}

// add indexes an endpoint, and reports whether it has joined any model's pool.
func (v *view) add(e *Endpoint) (listed bool) {
	if e.Removed {
		v.removed[e.Replica.URL] = e.Replica
		return false
	}
	v.byURL[e.Replica.URL] = e.Replica
	switch e.Health {
	case Healthy:
		v.healthy[e.Replica] = []*Endpoint{e}
	case Lagging:
		v.lagging[e.Replica] = []*Endpoint{e}
	case Unchecked:
		v.unchecked = append(v.unchecked, e.Replica)
	}
	if len(e.Models) == 0 {
		v.starting++
		return false
	}
	for _, model := range e.Models {
		p := v.pools[model.ID]
		if p == nil {
			p = &pool{model: model}
			v.pools[model.ID] = p
		}
		p.add(e)
		p.contexts.add(e)
		if model.Adapter {
			p.addAdapter(e, model)
		}
	}
	return true
}

// pool returns the pool of a model or alias, or nil if no replica lists it. The empty name stands for all replicas.
func (v *view) pool(model string) *pool {
	if model == "" {
		return &v.all
	}
	return v.pools[model]
}

func (p *pool) add(e *Endpoint) {
	switch {
	case e.Health != Healthy:
		if e.Health == Overloaded && !e.Draining {
			p.overloaded = append(p.overloaded, e.Replica)
		}
	case e.Replica.Role != Converged && e.Engine.Protocol == nil: // It cannot play its role.
	case e.Replica.Role == Prefill:
		if !e.Draining {
			p.prefills = append(p.prefills, e)
		}
	default:
		p.healthy = append(p.healthy, e)
		if !e.Draining {
			p.ready = append(p.ready, e)
		}
	}
}

// dropUnpairedDecoders takes out the decoders that could serve nothing.
func (p *pool) dropUnpairedDecoders() {
	for _, e := range p.ready {
		if e.Replica.Role == Decode && !slices.Contains(p.protocols, e.Engine.Protocol) {
			p.protocols = append(p.protocols, e.Engine.Protocol)
		}
	}
	p.ready = slices.DeleteFunc(p.ready, func(e *Endpoint) bool {
		return e.Replica.Role == Decode && !e.servesAlone && !slices.ContainsFunc(p.prefills, e.pairsWith)
	})
}

// dropReplaced takes out the terminating replicas whose work others can do. The rest serve, as kube-proxy would let them.
func (p *pool) dropReplaced() {
	isTerminating := func(e *Endpoint) bool { return e.Terminating }
	if !slices.ContainsFunc(p.ready, isTerminating) && !slices.ContainsFunc(p.prefills, isTerminating) {
		return
	}
	ready, prefills := slices.Clone(p.ready), slices.Clone(p.prefills)
	p.ready = slices.DeleteFunc(p.ready, func(e *Endpoint) bool { return e.Terminating && slices.ContainsFunc(ready, e.replacedBy) })
	p.prefills = slices.DeleteFunc(p.prefills, func(e *Endpoint) bool {
		needsIt := func(decoder *Endpoint) bool {
			isReplacement := func(other *Endpoint) bool { return e.replacedBy(other) && decoder.pairsWith(other) }
			return decoder.Replica.Role == Decode && decoder.pairsWith(e) && !slices.ContainsFunc(prefills, isReplacement)
		}
		return e.Terminating && !slices.ContainsFunc(p.ready, needsIt)
	})
	for _, e := range slices.Concat(p.ready, p.prefills) {
		e.stillServes = e.Terminating
	}
}

// StillServes reports whether a terminating replica takes new requests, because no other can take its place.
func (r *Router) StillServes(replica *Replica) bool {
	e := r.view.Load().healthy[replica]
	return e != nil && e[0].stillServes
}

// replacedBy reports whether the other replica is there to stay, and takes prompts as long.
func (e *Endpoint) replacedBy(other *Endpoint) bool {
	return !other.Terminating && (other.MaxContext == 0 || other.MaxContext >= e.MaxContext)
}
