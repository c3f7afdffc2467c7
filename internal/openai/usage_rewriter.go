package openai

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/warmgate/warmgate/inference"
)

// UsageRewriter puts another engine's count of cached tokens into a reply as it passes.
// A decoder reports all that a prefill sent it as cached, which is no cache hit at all.
type UsageRewriter struct {
	api    inference.API
	events bool
	truth  inference.Usage
	at     place
	buffer []byte // what was last returned, then what is held
}

// place is how far a document, or an event's line, has been read.
type place struct {
	depth             int
	inString, escaped bool
	matched           int // bytes of usageKey in the latest string
	held, heldDepth   int // the bytes so far of an open usage object, and the depth around it
}

const usageKey = `"usage"`

// Reset readies r for a reply. If truth has no count of cached tokens, any in the reply becomes 0.
func (r *UsageRewriter) Reset(api inference.API, events bool, truth inference.Usage) {
	if cap(r.buffer) > 4*seam {
		r.buffer = nil
	}
	*r = UsageRewriter{api: api, events: events, truth: truth, buffer: r.buffer[:0]}
}

// Rewrite takes the reply's next piece, and returns what can be passed on. That is valid until the next call.
func (r *UsageRewriter) Rewrite(p []byte) []byte {
	if r.events && r.at == (place{}) && bytes.HasSuffix(p, []byte("\n")) && !bytes.Contains(p, []byte(usageKey[1:])) {
		return p
	}
	out := slices.Grow(append(r.buffer[:0], r.Flush()...), len(p))
	copied := 0
	for i := 0; i < len(p); i++ {
		if at := &r.at; at.held == 0 && !at.escaped && (!at.inString || at.matched == 0) {
			for i < len(p)-1 && !structural[p[i]] {
				i++
			}
		}
		if n := r.at.step(p[i], r.events); n > 0 {
			out, copied = append(out, p[copied:i+1]...), i+1
			out = append(out[:len(out)-n], r.rewrite(out[len(out)-n:])...)
		}
	}
	out = append(out, p[copied:]...)
	r.buffer = out
	return out[:len(out)-r.at.held]
}

// structural has the bytes that can change a place, outside a usage object and a key that may be its own.
var structural = [256]bool{'"': true, '\\': true, ',': true, '{': true, '}': true, '[': true, ']': true, '\n': true}

// Flush returns the rest of a reply that has ended.
func (r *UsageRewriter) Flush() []byte { return r.buffer[len(r.buffer)-r.at.held:] }

// step reads a byte, and returns the length of the reply's own usage object if that ends with it.
// Deeper down, such a key is the client's or the model's: in a tool's schema, or its input.
func (at *place) step(c byte, events bool) (length int) {
	if at.held > 0 {
		at.held = (at.held + 1) % seam // One that is longer passes as it is.
	}
	switch {
	case c == '\n' && events:
		*at = place{}
	case at.escaped:
		at.escaped = false
	case at.inString:
		at.escaped, at.inString = c == '\\', c != '"'
		if at.matched > 0 && c == usageKey[at.matched] {
			at.matched++
		} else {
			at.matched = 0
		}
	case c == '"':
		at.inString, at.matched = true, 1
	case c == ',':
		at.matched = 0
	case c == '{' || c == '[':
		// An event may wrap its usage in a response or a message.
		if c == '{' && at.matched == len(usageKey) && at.held == 0 && (at.depth == 1 || at.depth == 2 && events) {
			at.held, at.heldDepth = 1, at.depth
		}
		at.depth, at.matched = at.depth+1, 0
	case c == '}' || c == ']':
		at.depth--
		if at.depth == at.heldDepth {
			length, at.held = at.held, 0
		}
	}
	return length
}

func (r *UsageRewriter) rewrite(object []byte) []byte {
	var seen inference.Usage
	readUsage(&seen, object, r.api)
	if seen.Prompt == 0 || seen.Cached == r.truth.Cached && (seen.HasCached || !r.truth.HasCached) {
		return object
	}
	number := func(n int) []byte { return strconv.AppendInt(nil, int64(n), 10) }
	cached := min(r.truth.Cached, seen.Prompt)
	if r.api == inference.Messages {
		created := 0
		if value := Member(object, "cache_creation_input_tokens"); value != nil {
			created, _ = count(value)
		}
		created = min(created, seen.Prompt-cached)
		return Spliced(object, Set("input_tokens", number(seen.Prompt-cached-created)),
			Replace("cache_creation_input_tokens", number(created)), Set("cache_read_input_tokens", number(cached)))
	}
	key := "prompt_tokens_details"
	if r.api == inference.Responses {
		key = "input_tokens_details"
	}
	details := Member(object, key)
	if !bytes.HasPrefix(details, []byte("{")) {
		details = []byte("{}")
	}
	return Spliced(object, Set(key, Spliced(details, Set("cached_tokens", number(cached)))))
}
