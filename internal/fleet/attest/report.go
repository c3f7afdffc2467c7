package attest

import (
	"slices"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine/feed"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// Report tells an operator how a replica's cache is routed to, and why.
type Report struct {
	// Routing is "exact" if chats and completions both are, as far as the engine serves them, and Responses and Messages
	// have been judged and are not drifting. Otherwise it is "prefix".
	Routing string `json:"routing"`
	// APIs has the routing of each API: chat, completions, responses and messages.
	APIs map[string]APIReport `json:"apis"`
	// Step is the step of attestation that has not passed, with the reason and what would fix it.
	Step   string `json:"step"`
	Reason string `json:"reason"`
	Advice string `json:"advice"`
	// Undecided says that the step has yet to be checked, rather than that it failed.
	Undecided bool `json:"-"`
	// Note is a fault that does not stop exact routing.
	Note        string      `json:"note"`
	Tokens      string      `json:"tokens"` // where they come from: "local", "render" or "tokenize"
	AttestedAt  *time.Time  `json:"attested_at"`
	Drifts      int64       `json:"drifts"`
	Predictions Predictions `json:"predictions"`

	Ranks          int             `json:"ranks"`
	CapacityTokens int             `json:"capacity_tokens"` // of each rank; 0 if unknown
	Index          kvcache.History `json:"index"`           // empty if no events are followed
	Blocks         int             `json:"blocks"`
	BlockSize      int             `json:"block_size"`
	StoredBlocks   int64           `json:"stored_blocks"`
	RemovedBlocks  int64           `json:"removed_blocks"`
	LowerTiers     []TierReport    `json:"lower_tiers,omitempty"`

	LastEvent   *time.Time `json:"last_event"`
	Batches     int64      `json:"batches"`
	Gaps        int64      `json:"gaps"`
	Undecodable int64      `json:"undecodable"`
}

// APIReport says how one API's requests are routed to a replica.
type APIReport struct {
	Routing string `json:"routing"` // "exact", or "prefix", whose predictions are estimates
	Tokens  string `json:"tokens"`  // where they come from, if routing is exact
	// Fallback is why exact routing is not used: a step of attestation, or "unsupported_request".
	Fallback string `json:"fallback"`
}

// Predictions counts the exact predictions that could be compared with the engine's own count of cached tokens.
type Predictions struct {
	Equal   int64 `json:"equal"`
	TooHigh int64 `json:"too_high"`
	TooLow  int64 `json:"too_low"`
}

// Total is the number of predictions that were compared.
func (p Predictions) Total() int64 { return p.Equal + p.TooHigh + p.TooLow }

func (p *Predictions) add(c routing.Comparison) {
	switch {
	case !c.Usage.HasCached || c.Prompt == 0:
	case c.Cached > c.Usage.Cached:
		p.TooHigh++
	case c.Cached < c.Usage.Cached:
		p.TooLow++
	default:
		p.Equal++
	}
}

func (w *watch) report() *Report {
	w.mu.Lock()
	r := &Report{
		Routing: routing.ByPrefix, APIs: map[string]APIReport{}, Drifts: w.drifts, Predictions: w.predictions,
		Ranks: w.shape.Ranks, CapacityTokens: w.shape.Tokens,
	}
	if f := w.firstFailure(); f != nil {
		r.Step, r.Reason, r.Advice = f.step, f.reason, f.advice
		r.Undecided = f.inconclusive || f.step == stepPending
	} else if w.exact {
		r.Routing, r.Tokens = routing.ByExactCache, w.tokenSource()
		r.Note = w.note()
		r.AttestedAt = new(w.attestedAt.UTC())
	}
	for _, api := range inference.APIs {
		r.APIs[api.String()] = w.reportAPI(api)
	}
	events, cache := w.feed, w.cache
	w.mu.Unlock()
	if events != nil {
		r.addEvents(events.Status(), cache.Indexes())
	}
	return r
}

func (w *watch) reportAPI(api inference.API) APIReport {
	switch i := slices.Index(inference.APIs[:], api); {
	case !w.exact:
		return APIReport{Routing: routing.ByPrefix}
	case w.failure != nil:
		return APIReport{Routing: routing.ByPrefix, Fallback: w.failure.step}
	case w.apis[i].failure != nil:
		return APIReport{Routing: routing.ByPrefix, Fallback: w.apis[i].failure.step}
	default:
		return APIReport{Routing: routing.ByExactCache, Tokens: w.apis[i].source()}
	}
}

// addEvents adds what the feed has read, and what the indexes hold.
func (r *Report) addEvents(status feed.Status, indexes []*kvcache.Index) {
	r.Batches, r.Gaps, r.Undecodable = status.Batches, status.Gaps, status.Undecodable
	if !status.LastEvent.IsZero() {
		r.LastEvent = new(status.LastEvent.UTC())
	}
	r.LowerTiers = reportTiers(indexes)
	r.Index = kvcache.Complete
	for _, index := range indexes {
		stats := index.Stats()
		r.Blocks += stats.Blocks
		r.StoredBlocks += stats.Stored
		r.RemovedBlocks += stats.Removed
		r.BlockSize = max(r.BlockSize, stats.BlockSize)
		if stats.History != kvcache.Complete && r.Index != kvcache.Degraded {
			r.Index = stats.History
		}
	}
}
