// Package pd speaks the engines' prefill/decode protocols: what each leg of a request is sent, and what
// the prefill's reply means. [Run] sends the legs in their order, through a [Sender] that does the I/O.
// Bodies are spliced, so every other byte arrives unchanged.
package pd

import (
	"errors"
	"fmt"

	"github.com/warmgate/warmgate/inference"
)

// API is the kind of a request.
type API = inference.API

// The APIs whose requests can be split.
const (
	Chat        = inference.Chat
	Completions = inference.Completions
	Responses   = inference.Responses
	Messages    = inference.Messages
)

// Request is one attempt at a client's request.
type Request struct {
	API API
	// Body is a well-formed JSON object with none of the protocols' own fields, though it may have a client's keys
	// in kv_transfer_params. Legs point into it.
	Body []byte
	// Nonce is random, and new for each attempt.
	Nonce uint64

	// PrefillHost and BootstrapPort are where an SGLang decoder finds its prefill. A port of 0 is the default.
	PrefillHost   string
	BootstrapPort int
	// PrefillRank is the data-parallel rank that the prefill leg is pinned to, if PrefillRanks is over 1.
	PrefillRank, PrefillRanks int

	// Key signs TensorRT-LLM's handoffs, unless it is empty.
	Key string
	// Anonymous leaves out TensorRT-LLM's request id, for a prefill that [RefusesID].
	Anonymous bool
}

// Leg is what one engine is sent.
type Leg struct {
	Body   [][]byte // in pieces
	Header string   // further header lines, each ending in CRLF
}

// Handoff is the step that follows a prefill: a decode leg, or the whole answer if the prefill finished it.
type Handoff struct {
	Leg
	Answer   []byte
	Streamed bool // Answer is server-sent events
	// Missing says that the prefill gave no handoff, so that the leg is the plain request. See [ErrNoHandoff].
	Missing bool
}

// RefusalError is a prefill's 4xx reply, as a [Sender] reports it.
type RefusalError struct {
	Status int
	Body   []byte
}

func (r *RefusalError) Error() string { return fmt.Sprintf("the prefill answered %d", r.Status) }

// Traits are the ways in which protocols differ for their caller.
type Traits struct {
	// Concurrent legs are sent at once, and each waits for the other. Otherwise the decode leg is made
	// from the prefill's reply, and its usage overstates the cached tokens.
	Concurrent bool
	// ServesWhole says that a worker of either role also serves a plain request by itself.
	ServesWhole bool
}

// Protocol is one engine's way of splitting a request.
type Protocol interface {
	Traits() Traits
	// Check says why a request cannot be split, or returns nil.
	Check(api API, body []byte) error
	// Prefill returns the prefill leg of a request that passed Check.
	Prefill(r *Request) Leg
	// Decode takes the body of the prefill's 200, or nil if the legs are concurrent. With [ErrNoHandoff]
	// it still returns a leg: the plain request, which makes the decoder do the prefill again.
	Decode(r *Request, prefillReply []byte) (Handoff, error)
}

// ErrNoHandoff means that a prefill answered as if it did not know its role.
var ErrNoHandoff = errors.New("the prefill's reply has no handoff parameters")

// For returns the protocol of "vllm" (with NIXL), "sglang" or "trtllm", and nil for any other engine.
func For(engine string) Protocol {
	switch engine {
	case "vllm":
		return vllm{}
	case "sglang":
		return sglang{}
	case "trtllm":
		return trtllm{}
	default:
		return nil
	}
}

func whole(r *Request) (Handoff, error) {
	return Handoff{Body: [][]byte{r.Body}, Missing: true}, ErrNoHandoff
}
