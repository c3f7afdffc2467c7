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

// room is SGLang's bootstrap room, which pairs two legs. Legs that disagree on the prefill's rank are never paired.
type room struct {
	ID   int64 `json:"id"`
	Rank *int  `json:"rank"` // follows from ID if nil
}

func (r room) rank(ranks int) int { return *cmp.Or(r.Rank, new(int(r.ID%int64(ranks)))) }

func (r room) key(ranks int) string { return fmt.Sprintf("%d@%d", r.ID, r.rank(ranks)) }

// room returns the id of the i-th prompt's room. A single id is counted up from, as in SGLang.
func (b bootstrap) room(i int) int64 {
	if len(b.Rooms) == 1 {
		return b.Rooms[0] + int64(i)
	}
	return b.Rooms[i]
}

// addr returns the address of the i-th prompt's prefill. An IPv6 host must come with its own brackets.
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

func (x *exchange) sglangLeg(spec jobSpec) (leg, error) {
	var b bootstrap
	if err := x.decode(&b); err != nil {
		return leg{}, err
	}
	switch err := b.check(len(spec.prompts)); {
	case err != nil:
		return leg{}, err
	case spec.choices != nil && *spec.choices > 1: // As in SGLang, the choices share a room and all of them hang.
		return leg{pulls: true, before: func(ctx context.Context, j *job) error { return x.awaitSignal(ctx, j.rank, nil) }}, nil
	case x.cfg.Role == roleDecode:
		return x.sglangDecodeLeg(b, len(spec.prompts))
	}
	return x.sglangPrefillLeg(b, x.pinnedRank(spec.modelSelector))
}

// sglangPrefillLeg computes nothing until the decoder has arrived, and ends only once the decoder has pulled the
// blocks.
func (x *exchange) sglangPrefillLeg(b bootstrap, pinned *int) (leg, error) {
	implied := room{ID: b.Rooms[0]}.rank(x.cfg.Ranks)
	rank := cmp.Or(pinned, &implied)
	if x.faults.Load().OmitHandoff {
		return leg{rank: rank, firstTokenOnly: true}, nil
	}
	var handoffs []*handoff
	awaitDecoder := func(ctx context.Context, j *job) error {
		if *rank != implied && b.PrefillRank == nil {
			return j.rank.failBootstrap("follow_bootstrap_room conflict: dispatched to dp_rank %d but bootstrap_room %d implies dp_rank %d", *rank, b.Rooms[0], implied)
		}
		for i := range j.sequences {
			h, ok := x.handoffs.open(room{b.room(i), pinned}.key(x.cfg.Ranks))
			if !ok {
				return j.rank.failBootstrap("duplicate bootstrap room %d", b.room(i))
			}
			handoffs = append(handoffs, h)
			j.cleanups = append(j.cleanups, func() { x.handoffs.close(h) })
		}
		return x.awaitSignal(ctx, j.rank, handoffs[0].decoderArrived)
	}
	send := func(ctx context.Context, j *job) error {
		defer j.rank.awaitPeer()()
		for i, h := range handoffs {
			if err := x.awaitTransfer(ctx, j.rank.hold(h, j.sequences[i])); err != nil {
				return err
			}
		}
		return nil
	}
	return leg{rank: rank, keepsBlocks: true, firstTokenOnly: true, before: awaitDecoder, after: send}, nil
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
			r, err := x.pull(ctx, b.addr(i), transferRequest{Room: &room{b.room(i), b.PrefillRank}, Waits: true}, j.rank, j.sequences[i:i+1])
			if err != nil {
				return err
			}
			q.reportCached(&r.CachedTokens)
		}
		return nil
	}}, nil
}

// awaitSignal waits until the other leg raises the signal, or HandoffTimeout passes. With a nil signal it always times
// out.
func (e *Engine) awaitSignal(ctx context.Context, rank *scheduler, arrived signal) error {
	defer rank.awaitPeer()()
	ctx, cancel := e.withHandoffTimeout(ctx)
	defer cancel()
	select {
	case <-arrived:
		return nil
	case <-ctx.Done():
		return rank.waitError(ctx)
	}
}

func (s *scheduler) failBootstrap(format string, args ...any) error {
	s.count(func(s *Stats) { s.FailedBootstraps++ })
	return transferError(fmt.Sprintf(format, args...))
}
