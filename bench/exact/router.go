package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/dispatch"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/metrics"
	"github.com/warmgate/warmgate/routing/kvcache"
	"github.com/warmgate/warmgate/routing/prompt"
)

const (
	modelName = "model"
	replicas  = 64
)

// A router is the production fleet and dispatcher, over replicas that are paths of one mock.
type router struct {
	mock       *httptest.Server
	fleet      *fleet.Fleet
	dispatcher *dispatch.Dispatcher
	exchange   dispatch.Exchange
	indexes    map[string]*kvcache.Index // by replica
}

func replicaName(i int) string { return fmt.Sprint("replica-", i) }

// startRouter returns a router that trusts every replica to tokenize as encoder does. Its indexes are empty.
func startRouter(ctx context.Context, encoder prompt.Encoder, cacheTokens int) (*router, error) {
	cfg, log := config.Default(), slog.New(slog.DiscardHandler)
	m := metrics.New("bench", func() metrics.State { return metrics.State{} })
	r := &router{mock: httptest.NewServer(http.HandlerFunc(answerChecks)), fleet: fleet.New(log, m, nil), indexes: map[string]*kvcache.Index{}}
	r.dispatcher = dispatch.New(r.fleet, m, log, cfg.MaxResponses, cfg.MaxDecisions)
	r.dispatcher.Configure(dispatch.Settings{Routing: "exact", MaxInFlight: cfg.MaxInFlight, TokenizeTimeout: time.Minute})

	ready := make(chan *fleet.Replica, replicas)
	r.fleet.OnReady(func(_ context.Context, replica *fleet.Replica, _ engine.Listing) { ready <- replica })
	r.fleet.Configure(fleet.Settings{ConnectTimeout: time.Minute, HealthTimeout: time.Minute, HealthInterval: time.Hour, HealthFailures: 1})
	backends := make([]config.Backend, replicas)
	for i := range backends {
		name := replicaName(i)
		backends[i] = config.Backend{Name: name, Scheme: "http", Host: r.mock.Listener.Addr().String(), Prefix: "/" + name, Weight: 1}
	}
	r.fleet.Sync(fleet.FromConfig, backends)

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for range replicas {
		select {
		case replica := <-ready:
			site := r.dispatcher.OpenSite(replica, inference.VLLM, engine.Cache{Ranks: 1, Tokens: cacheTokens, BlockSize: blockSize})
			site.SetTrust(dispatch.Trust{Encoder: encoder, Dialect: encoder.String(), Witness: deafWitness{}})
			r.indexes[replica.Name] = site.Indexes()[0]
		case <-ctx.Done():
			r.stop()
			return nil, fmt.Errorf("waiting for the mock replicas: %w", ctx.Err())
		}
	}
	return r, nil
}

func answerChecks(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/v1/models") {
		fmt.Fprintf(w, `{"data":[{"id":%q,"owned_by":"vllm"}]}`, modelName)
	}
}

func (r *router) stop() {
	r.fleet.Close()
	r.mock.Close()
}

// decide does all that the router does for a chat between reading its body and sending it.
func (r *router) decide(body []byte) error {
	x := &r.exchange
	r.dispatcher.Begin(x, time.Now())
	defer x.End()
	x.Route, _ = openai.Match([]byte("/v1/chat/completions"))
	refusal := x.View.Parse(x.Route, []byte("application/json"), body)
	if refusal == nil {
		refusal = x.Admit()
	}
	if refusal != nil {
		return fmt.Errorf("the chat was refused: %s", refusal.Message)
	}
	return nil
}

// check fails unless the last decision weighed every replica, and chose that one for that many cached tokens.
func (r *router) check(replica string, cached int) error {
	e, _ := r.dispatcher.Explain(string(r.exchange.ID[:]))
	if e.Offered != replicas {
		return fmt.Errorf("the decision was among %d replicas, not %d", e.Offered, replicas)
	}
	if won := e.Candidates[0]; won.Replica != replica || won.Match != "exact" || won.Cached != cached {
		return fmt.Errorf("the chat should go to %s for exactly %d cached tokens, not to %+v", replica, cached, won)
	}
	return nil
}

// A deafWitness has nothing to hear: no reply comes, and check finds any failure to tokenize.
type deafWitness struct{}

func (deafWitness) Compare(dispatch.Outcome) {}
func (deafWitness) EncodeFailed(error)       {}
