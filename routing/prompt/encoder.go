// Package prompt tells what an engine will see of a request: its token ids, worked out in process
// or asked of the engine, or else a sketch of its text that needs no tokenizer.
package prompt

import (
	"context"
	"errors"
	"fmt"

	"github.com/warmgate/warmgate/inference"
)

// Tokens is a prompt as an engine's cache keys it.
type Tokens struct {
	IDs   []uint32
	Whole bool // false if IDs stop early: before the first media part, or after the first of several prompts
}

// An Encoder turns requests into tokens. It is a comparable pointer and safe for concurrent use.
type Encoder interface {
	// Encode appends the tokens of body to into[:0]. It neither keeps nor changes body,
	// and its errors hold none of its text.
	Encode(ctx context.Context, api inference.API, body []byte, into []uint32) (Tokens, error)

	// String says where the tokens come from: "local", "render" or "tokenize".
	String() string
}

// The errors of Encode.
var (
	// ErrUnsupported is about one request: its tokens cannot be known, and the Encoder is not at fault.
	ErrUnsupported = errors.New("the request's tokens cannot be known")
	// ErrTemplate means that the chat template does not compile, or failed while it ran.
	ErrTemplate = errors.New("the chat template is broken")
	// ErrRunaway means that the chat template was stopped at a limit.
	ErrRunaway = errors.New("the chat template ran away")
	// ErrBusy means that an engine is already being asked for as many prompts as it should be.
	ErrBusy = errors.New("too many calls to the engine's tokenizer")
)

// maxText bounds the text that is tokenized for one request: some two million tokens.
const maxText = 8 << 20

var errTooLong = unsupported("over 8 MiB of text")

func unsupported(reason string) error {
	return fmt.Errorf("%w: %s", ErrUnsupported, reason)
}
