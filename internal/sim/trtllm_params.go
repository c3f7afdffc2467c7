package sim

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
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

// disaggParams returns the request's disaggregated_params, or nil. Only chat and completions have them.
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
