package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// defaultBootstrapPort is where an SGLang decoder looks if the request names no port.
const defaultBootstrapPort = 8998

// bootstrap is the fields that pair SGLang's legs. Each is one value, or one for each prompt.
type bootstrap struct {
	Hosts       oneOrMany[string] `json:"bootstrap_host"`
	Ports       oneOrMany[int]    `json:"bootstrap_port"`
	Rooms       oneOrMany[int64]  `json:"bootstrap_room"`
	PrefillRank *int              `json:"disagg_prefill_dp_rank"`
}

// room is where two legs meet. Legs that disagree on the prefill's rank never do.
type room struct {
	ID   int64 `json:"id"`
	Rank *int  `json:"rank"` // follows from ID if nil
}

func (r room) rank(ranks int) int { return *cmp.Or(r.Rank, new(int(r.ID%int64(ranks)))) }

func (r room) key(ranks int) string { return fmt.Sprintf("%d@%d", r.ID, r.rank(ranks)) }

// room returns the i-th prompt's.
func (b bootstrap) room(i int) int64 {
	if len(b.Rooms) == 1 {
		return b.Rooms[0] + int64(i)
	}
	return b.Rooms[i]
}

// addr returns the i-th prompt's. An IPv6 host must bring its own brackets.
func (b bootstrap) addr(i int) string {
	return fmt.Sprintf("%s:%d", b.Hosts.at(i), cmp.Or(b.Ports.at(i), defaultBootstrapPort))
}

func (b bootstrap) check(prompts int) error {
	fits := func(n int) bool { return n <= 1 || n == prompts }
	switch {
	case len(b.Rooms) == 0:
		return badRequest("", "Invalid request: Disaggregated request received without bootstrap room id.")
	case !fits(len(b.Rooms)) || !fits(len(b.Hosts)) || !fits(len(b.Ports)):
		return badRequest("", "The bootstrap fields must have one entry for each prompt.")
	case slices.Min(b.Rooms) < 0 || b.room(max(0, prompts-1)) < 0:
		return badRequest("bootstrap_room", "bootstrap_room is not from 0 to 2^63-1.")
	}
	return nil
}

func (x *exchange) sglangLeg(o order) (leg, error) {
	var b bootstrap
	if err := x.decode(&b); err != nil {
		return leg{}, err
	}
	switch err := b.check(len(o.prompts)); {
	case err != nil:
		return leg{}, err
	case o.choices != nil && *o.choices > 1: // the samples share a room, and none gets through
		return leg{pulls: true, before: func(ctx context.Context, j *job) error { return x.awaitSignal(ctx, j.rank, nil) }}, nil
	case x.cfg.Role == roleDecode:
		return x.sglangDecodeLeg(b, len(o.prompts))
	}
	return x.sglangPrefillLeg(b, x.pinnedRank(o.target))
}

// sglangPrefillLeg computes nothing until the decoder has come, and ends only once that has pulled.
func (x *exchange) sglangPrefillLeg(b bootstrap, pinned *int) (leg, error) {
	implied := room{ID: b.Rooms[0]}.rank(x.cfg.Ranks)
	rank := cmp.Or(pinned, &implied)
	if x.faults.get().OmitHandoff {
		return leg{rank: rank, brief: true}, nil
	}
	var handoffs []*handoff
	meet := func(ctx context.Context, j *job) error {
		if *rank != implied && b.PrefillRank == nil {
			return j.rank.failBootstrap("follow_bootstrap_room conflict: dispatched to dp_rank %d but bootstrap_room %d implies dp_rank %d", *rank, b.Rooms[0], implied)
		}
		for i := range j.sequences {
			h, ok := x.depot.open(room{b.room(i), pinned}.key(x.cfg.Ranks))
			if !ok {
				return j.rank.failBootstrap("duplicate bootstrap room %d", b.room(i))
			}
			handoffs = append(handoffs, h)
			j.cleanups = append(j.cleanups, func() { x.depot.close(h) })
		}
		return x.awaitSignal(ctx, j.rank, handoffs[0].wanted)
	}
	send := func(ctx context.Context, j *job) error {
		defer j.rank.awaitPeer()()
		for i, h := range handoffs {
			if err := x.lend(ctx, j.rank.hold(h, j.sequences[i])); err != nil {
				return err
			}
		}
		return nil
	}
	return leg{rank: rank, keeps: true, brief: true, before: meet, after: send}, nil
}

func (x *exchange) sglangDecodeLeg(b bootstrap, prompts int) (leg, error) {
	for i := range prompts {
		if err := x.checkPeer(b.addr(i)); err != nil {
			return leg{}, err
		}
	}
	return leg{pulls: true, before: func(ctx context.Context, j *job) error {
		defer j.rank.awaitPeer()()
		for i, q := range j.sequences {
			r, err := x.pull(ctx, b.addr(i), claim{Room: &room{b.room(i), b.PrefillRank}, Waits: true}, j.rank, j.sequences[i:i+1])
			if err != nil {
				return err
			}
			q.reportCached(&r.CachedTokens)
		}
		return nil
	}}, nil
}

// awaitSignal waits for a sign of the other leg. A nil one never comes.
func (e *Engine) awaitSignal(ctx context.Context, rank *scheduler, came signal) error {
	defer rank.awaitPeer()()
	ctx, cancel := e.withHandoffTimeout(ctx)
	defer cancel()
	select {
	case <-came:
		return nil
	case <-ctx.Done():
		return rank.gaveUp(ctx)
	}
}

func (s *scheduler) failBootstrap(format string, args ...any) error {
	s.count(func(s *Stats) { s.FailedBootstraps++ })
	return transferError(fmt.Sprintf(format, args...))
}
