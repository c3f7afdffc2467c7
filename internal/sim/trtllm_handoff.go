package sim

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
)

const (
	signatureHeader = "X-Trtllm-Disagg-Auth"
	minDisaggID     = 1 << 42
)

// disaggParams is TensorRT-LLM's disaggregated_params.
type disaggParams struct {
	Type        string  `json:"request_type"`
	FirstTokens []int   `json:"first_gen_tokens"`
	ContextID   int64   `json:"ctx_request_id"`
	DisaggID    *int64  `json:"disagg_request_id"`
	State       *string `json:"encoded_opaque_state"`
	Endpoint    *string `json:"ctx_info_endpoint"`
	Salt        *string `json:"multimodal_cache_salt"`
	Usage       struct {
		Details struct {
			CachedTokens *int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"ctx_usage"`
}

// opaqueState is what a context worker tells a generation worker through the router.
type opaqueState struct {
	Addr        string `json:"addr"`
	ContextID   int64  `json:"context_id"`
	DisaggID    int64  `json:"disagg_id"`
	FirstTokens []int  `json:"first_tokens"`
}

func (s opaqueState) key() string { return strconv.FormatInt(cmp.Or(s.DisaggID, s.ContextID), 10) }

func (x *exchange) trtllmLeg(o order) (leg, error) {
	p, err := x.disaggParams()
	switch {
	case err != nil:
		return leg{}, err
	case p == nil || p.Type == "context_and_generation":
		return leg{}, nil
	case p.DisaggID != nil && *p.DisaggID < minDisaggID:
		return leg{}, badRequest("", "disagg_request_id %d is not from 2^42 to 2^63-1.", *p.DisaggID)
	case len(o.prompts) > 1 || o.choices != nil && *o.choices > 1:
		return leg{}, badRequest("", "A disaggregated request has one prompt and one choice.")
	case p.Type == "context_only":
		return x.trtllmContextLeg(*p), nil
	case p.Type == "generation_only":
		return x.trtllmGenerationLeg(*p)
	}
	return leg{}, badRequest("", "Unknown request type: %q.", p.Type)
}

// disaggParams returns the request's, or nil. Only chat and completions have any.
func (x *exchange) disaggParams() (*disaggParams, error) {
	if _, strict := x.dialect.knownFields[x.r.URL.Path]; !strict {
		return nil, nil
	}
	var raw struct {
		Params jsontext.Value `json:"disaggregated_params"`
	}
	var req struct {
		Params *disaggParams `json:"disaggregated_params"`
	}
	if err := cmp.Or(x.decode(&raw), x.decode(&req)); err != nil || req.Params == nil {
		return nil, err
	}
	known := trtllmDisaggFields
	if !x.cfg.NoDisaggID {
		known = slices.Concat(known, trtllmNewDisaggFields)
	}
	return req.Params, checkMembers(raw.Params, known, "disaggregated_params.")
}

func (x *exchange) trtllmContextLeg(p disaggParams) leg {
	faults := x.faults.get()
	keeps := !faults.OmitHandoff && !faults.FinishAtPrefill
	return leg{brief: true, keeps: keeps, after: func(_ context.Context, j *job) error {
		q := j.sequences[0]
		j.replyFields = object{"prompt_token_ids": q.promptIDs}
		params := object{"request_type": p.Type, "first_gen_tokens": q.output()}.withNulls("ctx_request_id", "encoded_opaque_state", "draft_tokens")
		if faults.FinishAtPrefill {
			q.finishReason = "stop"
		}
		if !faults.OmitHandoff {
			j.choiceFields = object{"disaggregated_params": params}
		}
		if !keeps {
			return nil
		}
		state := opaqueState{
			Addr:      net.JoinHostPort(x.sideHost(), strconv.Itoa(x.sidePort.port(0))),
			ContextID: rand.Int64() | 1<<62 | 1, // odd and large, so that no float64 can hold it
			DisaggID:  *cmp.Or(p.DisaggID, new(int64)), FirstTokens: q.output(),
		}
		data, err := encode(state)
		if err != nil {
			return err
		}
		if !x.offer(state.key(), j.rank, q) {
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
		_, err := x.pull(ctx, state.Addr, claim{Key: state.key()}, j.rank, j.sequences)
		j.sequences[0].reportCached(p.Usage.Details.CachedTokens)
		return err
	}}, x.checkPeer(state.Addr)
}

// state returns p's opaque state, if the rest of p is as the context worker wrote it.
func (p disaggParams) state() (s opaqueState, err error) {
	data, err := base64.StdEncoding.DecodeString(*cmp.Or(p.State, new("")))
	switch {
	case err != nil || json.Unmarshal(data, &s) != nil:
		return s, badRequest("", "encoded_opaque_state is missing or damaged.")
	case p.ContextID != s.ContextID:
		return s, badRequest("", "ctx_request_id %d is not that of this handoff.", p.ContextID)
	case *cmp.Or(p.DisaggID, new(int64)) != s.DisaggID:
		return s, badRequest("", "disagg_request_id is not that of this handoff.")
	case !slices.Equal(p.FirstTokens, s.FirstTokens):
		return s, badRequest("", "first_gen_tokens are not those of this handoff.")
	}
	return s, nil
}

func (x *exchange) checkSignature(p disaggParams) error {
	if x.cfg.HandoffKey == "" {
		return nil
	}
	signed := object{"ctx_info_endpoint": p.Endpoint, "encoded_opaque_state": p.State}
	if p.Salt != nil {
		signed["multimodal_cache_salt"] = p.Salt
	}
	data, err := encode(signed)
	if err != nil {
		return err
	}
	mac := hmac.New(sha256.New, []byte(x.cfg.HandoffKey))
	mac.Write(data)
	if !hmac.Equal([]byte(x.r.Header.Get(signatureHeader)), fmt.Appendf(nil, "sha256=%x", mac.Sum(nil))) {
		return badRequest("", "The %s header is missing or wrong.", signatureHeader)
	}
	return nil
}
