package sim

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
)

func (x *exchange) trtllmLeg(spec jobSpec) (leg, error) {
	p, err := x.disaggParams()
	switch {
	case err != nil:
		return leg{}, err
	case p == nil || p.Type == "context_and_generation":
		return leg{}, nil
	case p.DisaggID != nil && *p.DisaggID < minDisaggID:
		return leg{}, badRequest("", "disagg_request_id %d is not from 2^42 to 2^63-1.", *p.DisaggID)
	case len(spec.prompts) > 1 || spec.choices != nil && *spec.choices > 1:
		return leg{}, badRequest("", "A disaggregated request has one prompt and one choice.")
	case p.Type == "context_only":
		return x.trtllmContextLeg(*p), nil
	case p.Type == "generation_only":
		return x.trtllmGenerationLeg(*p)
	}
	return leg{}, badRequest("", "Unknown request type: %q.", p.Type)
}

func (x *exchange) trtllmContextLeg(p disaggParams) leg {
	faults := x.faults.Load()
	keepsBlocks := !faults.OmitHandoff && !faults.FinishAtPrefill
	return leg{firstTokenOnly: true, keepsBlocks: keepsBlocks, after: func(_ context.Context, j *job) error {
		q := j.sequences[0]
		j.replyFields = object{"prompt_token_ids": q.promptIDs}
		params := object{"request_type": p.Type, "first_gen_tokens": q.tokens}.withNulls("ctx_request_id", "encoded_opaque_state", "draft_tokens")
		if faults.FinishAtPrefill {
			q.finishReason = "stop"
		}
		if !faults.OmitHandoff {
			j.choiceFields = object{"disaggregated_params": params}
		}
		if !keepsBlocks {
			return nil
		}
		state := opaqueState{
			Addr:      net.JoinHostPort(x.sideHost(), strconv.Itoa(x.sidePort.port(0))),
			ContextID: rand.Int64() | 1<<62 | 1, // odd and large, so that no float64 can hold it
			DisaggID:  *cmp.Or(p.DisaggID, new(int64)), FirstTokens: q.tokens,
		}
		data, err := encode(state)
		if err != nil {
			return err
		}
		if !x.holdForDecoder(state.key(), j.rank, q) {
			return badRequest("", "disagg_request_id %d is in use.", state.DisaggID)
		}
		params.with(object{"ctx_request_id": state.ContextID, "encoded_opaque_state": data})
		if !x.cfg.NoDisaggID {
			params.with(object{"disagg_request_id": p.DisaggID, "ctx_dp_rank": slices.Index(x.ranks, j.rank), "ctx_info_endpoint": "tcp://" + state.Addr})
		}
		return nil
	}}
}

func (x *exchange) trtllmGenerationLeg(p disaggParams) (leg, error) {
	if err := x.checkSignature(p); err != nil {
		return leg{}, err
	}
	state, err := p.state()
	if err != nil {
		return leg{}, err
	}
	return leg{pulls: true, before: func(ctx context.Context, j *job) error {
		_, err := x.pull(ctx, state.Addr, transferRequest{Key: state.key()}, j.rank, j.sequences)
		j.sequences[0].reportCached(p.Usage.Details.CachedTokens)
		if err == nil && x.r.Header.Get("X-Trtllm-Return-Metrics") == "1" {
			j.timing = "server_kv_transfer;dur=0"
		}
		return err
	}}, x.checkPeer(state.Addr)
}
