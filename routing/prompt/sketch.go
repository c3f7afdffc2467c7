package prompt

import (
	"bytes"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
)

// ChunkTokens is about how many tokens each link of a Sketch's chain stands for.
const ChunkTokens = 64

// Sketch stands in for a request's tokens where there is no tokenizer: requests whose chains start
// alike have prompts that start alike, however their JSON is ordered, spaced and escaped.
type Sketch struct {
	Chain  []uint64 // a hash of each whole chunk and all that came before it
	Plain  int      // how many links come before the first media part
	Tokens int      // an estimate for the whole prompt, at least 1
	Salt   string   // the request's cache_salt
}

// The places in a prompt, in the order that engines render them.
const (
	placeTools = iota
	placeSystem
	placeQuery
	placeMain
	placeDocuments
	places
)

func placeOf(api inference.API, key []byte) (place int, ok bool) {
	switch string(key) {
	case "tools":
		return placeTools, true
	case "system", "instructions", "instruction":
		return placeSystem, true
	case "query", "queries", "text_1", "data_1":
		return placeQuery, api == inference.Other
	case "messages", "input", "prompt":
		// In the Responses API, "prompt" names a stored template.
		return placeMain, api != inference.Responses || string(key) == "input"
	case "documents", "items", "text_2", "data_2":
		return placeDocuments, api == inference.Other
	}
	return 0, false
}

// Read replaces s with the sketch of a request, reusing its memory. Requests in different
// namespaces, or with different salts, share no link.
func (s *Sketch) Read(api inference.API, namespace string, body []byte) {
	var fields [places]raw
	var salt, earlier raw
	for key, value := range openai.Members(body) {
		switch place, ok := placeOf(api, key); {
		case ok:
			fields[place] = value
		case string(key) == "cache_salt":
			salt = value
		case string(key) == "previous_response_id":
			earlier = value
		}
	}
	if text, _ := openai.Text(salt); string(text) != s.Salt {
		s.Salt = string(text)
	}

	c := chunker{chain: s.Chain[:0], plain: math.MaxInt}
	c.mix(xxhash.Sum64String(namespace))
	c.mix(xxhash.Sum64String(s.Salt))
	if earlier.given() {
		c.mix(xxhash.Sum64(earlier))
	}
	if tools := fields[placeTools]; len(tools) > len("null") {
		c.verbatim(tools)
	}
	for _, field := range fields[placeSystem:] {
		c.content(field, 0)
	}
	s.Chain, s.Plain, s.Tokens = c.chain, min(c.plain, len(c.chain)), max(1, c.tokens())
}

// maxContentDepth reaches an image in a tool's result in a message. Each level reads its bytes again.
const maxContentDepth = 8

// content takes a prompt, a message, a part of one, or a list of any of these.
func (c *chunker) content(value raw, depth int) {
	switch {
	case value.isString():
		c.text(value)
	case value.isNumber():
		id, _ := value.tokenID()
		c.token(id)
	case !value.given():
	case depth == maxContentDepth:
		c.write(value)
	case value.isArray():
		for element := range value.elements() {
			c.content(element, depth+1)
		}
	default:
		c.object(value, depth)
	}
}

// object takes a message or a part. It leaves out what clients change from one turn to the next,
// such as cache_control and the choice between a string and a list of one text part.
func (c *chunker) object(value raw, depth int) {
	var role, name, reasoning, content, calls, media raw
	for key, member := range openai.Members(value) {
		if !raw(member).given() {
			continue
		}
		switch string(key) {
		case "role":
			role = member
		case "name":
			name = member
		case "reasoning", "reasoning_content", "thinking", "summary":
			reasoning = member
		case "content", "text", "output", "refusal":
			content = member
		case "tool_calls", "function_call", "arguments", "input":
			calls = member
		default:
			if isMediaKey(key) {
				media = member
			}
		}
	}
	if role.isString() {
		c.turn(role)
	}
	c.content(name, depth+1)
	c.content(reasoning, depth+1)
	c.content(content, depth+1)
	if len(calls) > len("[]") {
		c.verbatim(calls)
	}
	switch {
	case media.isObject() && media.field("type").is("text"): // a document given as plain text
		c.content(media.field("data"), depth+1)
	case media != nil:
		c.media(media)
	}
}

// isMediaKey reports whether a part's member of that name holds an image, a sound, a film or a file.
func isMediaKey(key []byte) bool {
	switch string(key) {
	case "source", "input_audio", "image", "image_pil", "file", "file_data", "file_id", "uuid", "data":
		return true
	}
	return bytes.HasSuffix(key, []byte("_url")) || bytes.HasSuffix(key, []byte("_embeds"))
}
