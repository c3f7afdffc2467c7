// Package prompt works out the prompt that an engine will see for a request.
//
// An [Encoder] gives the exact token ids: [Load] reads a model's files to compute them in process, and [Remote]
// asks the engine. [Converters] extend either to the Messages and Responses APIs. Where neither is possible, a
// [Sketch] hashes the request's text and needs no tokenizer.
package prompt

import (
	"context"
	"errors"
	"fmt"

	"github.com/warmgate/warmgate/inference"
)

// Tokens holds the token ids of a prompt, which are what an engine's KV cache is keyed by.
type Tokens struct {
	IDs   []uint32
	Whole bool // false if IDs stop early: before the first media part, or after the first of several prompts
}

// An Encoder turns requests into tokens. It is safe for concurrent use. The Encoders of this package can be
// compared and used as map keys.
type Encoder interface {
	// Encode appends the token ids of a request to into[:0]. The body must be well-formed JSON. Encode neither
	// keeps nor changes it, and its errors never quote the prompt.
	Encode(ctx context.Context, api inference.API, body []byte, into []uint32) (Tokens, error)

	// String says where the tokens come from: "local", "render" or "tokenize".
	String() string
}

// These are the errors that [Encoder.Encode] wraps.
var (
	// ErrUnsupported means that this one request's tokens cannot be known. The Encoder is not at fault.
	ErrUnsupported = errors.New("the request's tokens cannot be known")
	// ErrTemplate means that the chat template does not compile, or failed while it ran.
	ErrTemplate = errors.New("the chat template is broken")
	// ErrRunaway means that the chat template was stopped at a limit on its steps, time or memory.
	ErrRunaway = errors.New("the chat template ran away")
	// ErrBusy means that the engine already has as many tokenize calls in flight as are allowed.
	ErrBusy = errors.New("too many calls to the engine's tokenizer")
)

// maxText bounds the text that is tokenized for one request: some two million tokens.
const maxText = 8 << 20

var errTooLong = unsupported("over 8 MiB of text")

func unsupported(reason string) error {
	return fmt.Errorf("%w: %s", ErrUnsupported, reason)
}
