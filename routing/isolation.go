package routing

import (
	"net/http"
	"slices"

	"github.com/warmgate/warmgate/inference"
)

// isolationOn returns how a replica keeps the request from other tenants' prompts.
func (r *Request) isolationOn(e *Endpoint) inference.Isolation {
	if r.TenantSalt == "" {
		return inference.NotIsolated
	}
	return e.Engine.Kind.Isolation(r.Route)
}

// saltOn returns the cache_salt that a replica is sent.
func (r *Request) saltOn(e *Endpoint) string {
	if r.isolationOn(e) == inference.BySalt {
		return r.TenantSalt
	}
	return r.Salt
}

// saltIn returns the tenant's salt if any of a pool's replicas is sent it. Where none is, tenants find each other's prompts.
func (r *Request) saltIn(p *pool) string {
	isSalted := func(e *Endpoint) bool { return r.isolationOn(e) == inference.BySalt }
	if r.TenantSalt != "" && slices.ContainsFunc(p.ready, isSalted) {
		return r.TenantSalt
	}
	return r.Salt
}

// resolveIsolation keeps a tenant's Messages from llama.cpp, which drops cache_prompt on that route. One such request
// would learn what every tenant has sent on any route.
func (c *constraints) resolveIsolation(p *pool, request *Request) *inference.Error {
	if request.TenantSalt == "" || request.API != inference.Messages || p == nil {
		return nil
	}
	isLlamaCpp := func(e *Endpoint) bool { return e.Engine.Kind == inference.LlamaCpp }
	c.notLlamaCpp = true // One may join while the request waits.
	if !slices.ContainsFunc(p.ready, isLlamaCpp) || slices.ContainsFunc(p.ready, c.allows) {
		return nil
	}
	return inference.Errorf(http.StatusBadRequest, "cache_not_private",
		"This model is served by llama.cpp, whose Messages API cannot keep tenants' prompts apart. Use chat completions or Responses, "+
			"or have the router started with --tenant '*,cache=shared'.")
}
