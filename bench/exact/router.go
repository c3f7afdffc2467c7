package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/kvcache"
	"github.com/warmgate/warmgate/routing/prompt"
)

const (
	modelName = "model"
	replicas  = 64
	requestID = "chat"
)

// router is the production router, over replicas that exist only as indexes.
type router struct {
	*routing.Router
	indexes map[string]*kvcache.Index // by replica
}

func replicaName(i int) string { return fmt.Sprint("replica-", i) }

// newRouter returns a router that takes every replica to tokenize as encoder does. Its indexes are empty.
func newRouter(encoder prompt.Encoder, cacheTokens int) *router {
	cfg := config.Default()
	settings := routing.Settings{Routing: routing.ByExactCache, MaxInFlight: cfg.MaxInFlight, TokenizeTimeout: time.Minute}
	r := &router{routing.New(routing.Options{Settings: settings, MaxDecisions: cfg.MaxDecisions}), map[string]*kvcache.Index{}}
	endpoints := make([]routing.Endpoint, replicas)
	for i := range endpoints {
		replica := r.NewReplica(replicaName(i), replicaName(i))
		cache := replica.OpenCache(1, cacheTokens)
		cache.SetExact(routing.ExactConfig{APIs: map[inference.API]routing.Encoding{inference.Chat: {Encoder: encoder}}})
		r.indexes[replica.Name] = cache.Indexes()[0]
		endpoints[i] = routing.Endpoint{Replica: replica, Models: []routing.Model{{ID: modelName}}}
	}
	r.SetEndpoints(endpoints)
	return r
}

// decide does all that the router does for a chat between reading its body and sending it.
func (r *router) decide(body []byte) error {
	route, _ := openai.Match([]byte("/v1/chat/completions"))
	var view openai.View
	if refusal := view.Parse(route, []byte("application/json"), body); refusal != nil {
		return fmt.Errorf("the chat was refused: %w", refusal)
	}
	lease, err := r.Pick(context.Background(), &routing.Request{ID: requestID, API: route.API, Body: view.Body, Model: string(view.Model)})
	if err != nil {
		return fmt.Errorf("the chat was refused: %w", err)
	}
	lease.Done(routing.Outcome{Status: http.StatusOK})
	return nil
}

// check fails unless the last decision weighed every replica, and chose that one for that many cached tokens.
func (r *router) check(replica string, cached int) error {
	e, _ := r.Explain(requestID)
	if e.Offered != replicas {
		return fmt.Errorf("the decision was among %d replicas, not %d", e.Offered, replicas)
	}
	if won := e.Candidates[0]; won.Replica != replica || won.Match != routing.ByExactCache || won.Cached != cached {
		return fmt.Errorf("the chat should go to %s for exactly %d cached tokens, not to %+v", replica, cached, won)
	}
	return nil
}
