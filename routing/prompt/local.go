package prompt

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/routing/tokenizer"
)

// local is the Encoder that renders and tokenizes in process.
type local struct {
	model  *Model
	tokens *tokenizer.Cache
	variant
}

// buffers hold rendered chats, which would otherwise be most of the router's garbage.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (*local) String() string { return "local" }

func (l *local) Encode(ctx context.Context, api inference.API, body []byte, into []uint32) (Tokens, error) {
	r, err := readRequest(api, body)
	if err != nil {
		return Tokens{}, err
	}
	if l.kind == inference.SGLang { // SGLang has no such fields.
		r.addSpecialTokens, r.addGenerationPrompt, r.documents = nil, nil, nil
	}
	if api == inference.Completions {
		return l.completion(&r, into[:0])
	}
	return l.encodeChat(ctx, &r, into)
}

func (l *local) encodeChat(ctx context.Context, r *request, into []uint32) (Tokens, error) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	text, whole, err := l.render(ctx, r, slices.Grow((*buffer)[:0], min(r.size, maxText)))
	if err != nil {
		return Tokens{}, err
	}
	*buffer = text
	specials := r.addSpecialTokens.boolOr(false)
	ids, err := l.tokenize(into[:0], text, specials, specials && whole)
	if err == nil && r.continued != "" {
		ids, err = l.tokenize(ids, []byte(r.continued), false, true)
	}
	if !whole && len(ids) > 0 {
		ids = ids[:len(ids)-1] // The last token might have merged with the text after the media.
	}
	return Tokens{IDs: ids, Whole: whole}, err
}

func (l *local) completion(r *request, ids []uint32) (Tokens, error) {
	prompt, only := r.firstPrompt()
	if !prompt.isString() {
		ids, err := appendIDs(ids, prompt)
		return Tokens{IDs: ids, Whole: only}, err
	}
	text, ok := openai.Text(prompt)
	if !ok {
		return Tokens{}, errNotJSON
	}
	specials := r.addSpecialTokens.boolOr(true)
	ids, err := l.tokenize(ids, text, specials, specials)
	return Tokens{IDs: ids, Whole: only}, err
}

// tokenize appends the tokens of text. With opening and closing, it adds the special tokens that go before and
// after a prompt.
func (l *local) tokenize(ids []uint32, text []byte, opening, closing bool) ([]uint32, error) {
	if len(text) > maxText {
		return nil, errTooLong
	}
	ids = slices.Grow(ids, len(text)/tokenBytes) // Growing by steps would copy a long prompt many times.
	if opening {
		ids = append(ids, l.model.before...)
	}
	// The tokenizer keeps no reference to the text, so it need not be copied.
	ids, err := l.tokens.Append(ids, unsafe.String(unsafe.SliceData(text), len(text)))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsupported, err)
	}
	if closing {
		ids = append(ids, l.model.after...)
	}
	return ids, nil
}
