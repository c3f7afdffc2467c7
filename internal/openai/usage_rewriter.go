package openai

import (
	"bytes"
	"slices"
	"strconv"
)

// UsageRewriter puts another engine's count of cached tokens into a reply as it passes.
// A decoder reports all that a prefill sent it as cached, which is no cache hit at all.
type UsageRewriter struct {
	api     API
	events  bool
	truth   Usage
	held    []byte // the end of what has come, where a usage object may have begun
	scratch []byte
}

// Reset readies r for a reply. If truth has no count of cached tokens, any in the reply becomes 0.
func (r *UsageRewriter) Reset(api API, events bool, truth Usage) {
	*r = UsageRewriter{api: api, events: events, truth: truth}
}

// Rewrite takes the reply's next piece, and returns what can be passed on. That is valid until the next call.
func (r *UsageRewriter) Rewrite(p []byte) []byte {
	if len(r.held) > 0 {
		r.scratch = append(append(r.scratch[:0], r.held...), p...)
		p = r.scratch
	}
	// A Messages document may hold a tool's input with any keys, so only its end is rewritten.
	if r.events || r.api != Messages {
		p = r.rewriteAll(p, 0)
	}
	keep := min(len(p), seam)
	if r.events {
		keep = min(keep, len(p)-1-bytes.LastIndexByte(p, '\n'))
	}
	r.held = append(r.held[:0], p[len(p)-keep:]...)
	return p[:len(p)-keep]
}

// Flush returns the rest of a reply that has ended.
func (r *UsageRewriter) Flush() []byte {
	if r.events || r.api != Messages {
		return r.held
	}
	return r.rewriteAll(r.held, max(bytes.LastIndex(r.held, []byte(`"usage"`)), 0))
}

// rewriteAll rewrites each whole usage object from an offset on. Doing so twice changes nothing more.
func (r *UsageRewriter) rewriteAll(p []byte, from int) []byte {
	for {
		rest := findKey(p[from:], `usage"`)
		if from = len(p) - len(rest); len(rest) == 0 {
			return p
		}
		if rest[0] != '{' {
			continue
		}
		end := skipValue(rest, 0)
		if end < 0 {
			return p
		}
		object := r.rewrite(rest[:end])
		if !bytes.Equal(object, rest[:end]) {
			p = slices.Concat(p[:from], object, rest[end:])
		}
		from += len(object)
	}
}

func (r *UsageRewriter) rewrite(object []byte) []byte {
	var seen Usage
	if seen.read(object, r.api); seen.Prompt == 0 || seen.Cached == r.truth.Cached && (seen.HasCached || !r.truth.HasCached) {
		return object
	}
	number := func(n int) []byte { return strconv.AppendInt(nil, int64(n), 10) }
	cached := min(r.truth.Cached, seen.Prompt)
	if r.api == Messages {
		created := 0
		if value := Member(object, "cache_creation_input_tokens"); value != nil {
			created, _ = count(value)
		}
		created = min(created, seen.Prompt-cached)
		return Spliced(object, Set("input_tokens", number(seen.Prompt-cached-created)),
			Replace("cache_creation_input_tokens", number(created)), Set("cache_read_input_tokens", number(cached)))
	}
	key := "prompt_tokens_details"
	if r.api == Responses {
		key = "input_tokens_details"
	}
	details := Member(object, key)
	if !bytes.HasPrefix(details, []byte("{")) {
		details = []byte("{}")
	}
	return Spliced(object, Set(key, Spliced(details, Set("cached_tokens", number(cached)))))
}
