package feed

import (
	"time"

	"github.com/warmgate/warmgate/routing/kvcache"
)

// Report tells an operator how a replica's cache is routed to, and why.
type Report struct {
	Routing string `json:"routing"` // "exact" or "prefix"
	// Step is the step of attestation that has not passed, with the reason and what would fix it.
	Step   string `json:"step"`
	Reason string `json:"reason"`
	Advice string `json:"advice"`
	// Undecided says that the step has yet to be checked, rather than that it failed.
	Undecided bool `json:"-"`
	// Note is a fault that does not stop exact routing.
	Note       string     `json:"note"`
	Tokens     string     `json:"tokens"` // where they come from: "local", "render" or "tokenize"
	AttestedAt *time.Time `json:"attested_at"`
	Drifts     int64      `json:"drifts"`

	Ranks          int             `json:"ranks"`
	CapacityTokens int             `json:"capacity_tokens"` // of each rank; 0 if unknown
	Index          kvcache.History `json:"index"`           // empty if no events are followed
	Blocks         int             `json:"blocks"`
	BlockSize      int             `json:"block_size"`
	StoredBlocks   int64           `json:"stored_blocks"`
	RemovedBlocks  int64           `json:"removed_blocks"`

	LastEvent   *time.Time `json:"last_event"`
	Batches     int64      `json:"batches"`
	Gaps        int64      `json:"gaps"`
	Undecodable int64      `json:"undecodable"`
}

// AddFeed adds what a feed has read, and what its indexes hold, to the report.
func (r *Report) AddFeed(f *Feed) {
	status := f.Status()
	r.Batches, r.Gaps, r.Undecodable = status.Batches, status.Gaps, status.Undecodable
	if !status.LastEvent.IsZero() {
		r.LastEvent = new(status.LastEvent.UTC())
	}
	r.Index = kvcache.Complete
	for _, index := range f.cfg.Indexes {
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
