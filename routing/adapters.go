package routing

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/warmgate/warmgate/inference"
)

// spreadRetry is how soon an adapter is offered again to replicas that did not load it.
const spreadRetry = 5 * time.Second

// A ModelFinder looks for models and adapters that the endpoints do not list yet. Clients choose
// the names, so it must bound the work that they cause. The router never calls it under its lock.
type ModelFinder interface {
	// Relist returns once the endpoints have lists of models that are newer than the call.
	Relist(ctx context.Context)
	// Load asks the engines that load adapters on demand for one, and returns once the endpoints show the result.
	// The base model is empty for any. The error is nil whether or not the adapter exists.
	Load(ctx context.Context, base, adapter string) *inference.Error
	// Spread is Load for a further replica, and does not block.
	Spread(base, adapter string)
}

// SetModelFinder must be called before the first request. Without a finder, a model that no endpoint lists is refused at once.
func (r *Router) SetModelFinder(finder ModelFinder) { r.finder = finder }

// addAdapter notes a replica that lists the pool's adapter.
func (p *pool) addAdapter(e *Endpoint, adapter Model) {
	p.onlyOnSGLang = e.Engine.Kind == inference.SGLang && (p.onlyOnSGLang || len(p.bases) == 0)
	if base := e.Models[0].ID; !slices.Contains(p.bases, base) {
		p.bases = append(p.bases, base)
	}
	p.onDemand = p.onDemand || adapter.OnDemand
}

// find returns the pool that a client's name stands for, or nil. If the name is BASE:ADAPTER, it also returns that base model.
func (v *view) find(name string) (p *pool, base string) {
	if p = v.pools[name]; p != nil {
		return p, ""
	}
	base, adapter := v.splitName(name)
	if p = v.pools[adapter]; p == nil || !slices.Contains(p.bases, base) {
		return nil, ""
	}
	return p, base
}

// maxBaseName bounds the search for the colon that ends a base model's name.
const maxBaseName = 1024

// splitName reads BASE:ADAPTER, where either may hold colons. Any other name is taken for an adapter's, of no known base.
func (v *view) splitName(name string) (base, adapter string) {
	for at := min(len(name), maxBaseName); at > 0; {
		at = strings.LastIndexByte(name[:at], ':')
		if at < 0 {
			break
		}
		if p := v.pools[name[:at]]; p != nil && !p.model.Adapter {
			return p.model.ID, name[at+1:]
		}
	}
	return "", name
}

// resolveAdapter keeps an adapter's request from the engines that would ignore the adapter.
func (l *Lease) resolveAdapter(p *pool) *inference.Error {
	if len(p.bases) == 0 {
		return nil
	}
	l.adapter = true
	l.notSGLang = !sglangServesAdapters(l.request)
	if l.notSGLang && p.onlyOnSGLang {
		return adapterUnsupported(p.model.ID)
	}
	return nil
}

// sglangServesAdapters reports whether SGLang applies a request's adapter, or needs no
// weights for the request. On its other routes the base model answers, with no error.
func sglangServesAdapters(request *Request) bool {
	if request.API != inference.Other {
		return request.API != inference.Responses
	}
	switch request.Route {
	case "/v1/embeddings", "/v1/score", "/v1/messages/count_tokens", "/tokenize", "/v1/tokenize", "/detokenize", "/v1/detokenize":
		return true
	default:
		return false
	}
}

func adapterUnsupported(adapter string) *inference.Error {
	const message = "The adapter %q is served by SGLang, which applies adapters only to chat, completions, Messages, embeddings and score."
	return inference.Errorf(http.StatusBadRequest, "adapter_unsupported", message, adapter).About("model")
}

// EngineModel returns the name by which the present attempt's engine knows the model, or "" if the request concerns none.
// SGLang lists an adapter by its own name, but applies it only if that follows a colon.
func (r *Request) EngineModel() string {
	target, name := r.lease.target, r.Record.Model
	if r.lease.adapter && target != nil && target.Engine.Kind == inference.SGLang && name != target.Models[0].ID {
		return target.Models[0].ID + ":" + name
	}
	return name
}

// spread has one more replica load a placed request's adapter, if those that have it are busier than the others.
// Each load brings a new view, in which a request may ask again, so the adapter reaches as many as its traffic needs.
func (l *Lease) spread() {
	r, v := l.router, l.router.view.Load()
	p, base := v.pools[l.model], v.pools[l.target.Models[0].ID]
	if p == nil || base == nil || !p.onDemand || r.finder == nil {
		return
	}
	if len(p.bases) == 1 && len(p.ready)+len(p.prefills) >= len(base.ready)+len(base.prefills) {
		return
	}
	if !l.target.busierThan(base.ready) && (l.prefill == nil || !l.prefill.busierThan(base.prefills)) {
		return
	}
	elapsed, next := int64(r.now().Sub(r.started)), p.nextSpread.Load()
	if elapsed >= next && p.nextSpread.CompareAndSwap(next, elapsed+int64(spreadRetry)) {
		r.finder.Spread(base.model.ID, l.model)
	}
}

// busierThan reports whether the replica has a quarter more requests than the mean of its peers, besides the one just placed.
func (e *Endpoint) busierThan(peers []*Endpoint) bool {
	requests := func(r *Replica) int { return int(r.inFlight.Load() + r.peerInFlight.Load()) }
	total := 0
	for _, peer := range peers {
		total += requests(peer.Replica)
	}
	return 4*(requests(e.Replica)-1)*len(peers) > 5*total
}

// mayPassAfterSearch reports whether a refusal is for want of a model, or of a ready replica that has an adapter.
func (l *Lease) mayPassAfterSearch(err *inference.Error) bool {
	if err == nil || l.router.finder == nil {
		return false
	}
	if err.Code == causeUnknownModel {
		return allowedModels(l.router.Tenants().For(l.request.Tenant).Models).mayLoad(l.router.view.Load(), l.request.Model)
	}
	return err.Code == causeNoReplica && l.adapter && l.only == nil
}

// admitAfterSearch serves an adapter that was loaded since the last health check, or that an engine loads on demand.
func (l *Lease) admitAfterSearch(ctx context.Context) *inference.Error {
	finder := l.router.finder
	finder.Relist(ctx)
	if err := l.admit(ctx); !l.mayPassAfterSearch(err) || ctx.Err() != nil {
		return err
	}
	v := l.router.view.Load()
	base, adapter := v.splitName(l.request.Model)
	if p := v.pools[l.model]; p != nil && len(p.bases) > 0 {
		base, adapter = cmp.Or(l.base, p.bases[0]), l.model
	}
	if err := finder.Load(ctx, base, adapter); err != nil {
		return err
	}
	return l.admit(ctx)
}
