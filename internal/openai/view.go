package openai

import (
	"bytes"
	"encoding/json/jsontext"
	"math"
	"net/http"

	"github.com/warmgate/warmgate/inference"
)

// View is what routing needs of a request. Its slices point into Body.
type View struct {
	Body             []byte
	Model            []byte // empty if the request names none
	PreviousResponse []byte
	Salt             []byte // cache_salt, if it is a string
	Unstored         bool   // "store" is false
	Stream           bool   // "stream" is true
	Tools            bool   // it offers tools
	MaxTokens        int    // the limit of its output, or 0 if it has none
	// StreamOptions is nil if the request has none.
	StreamOptions []byte
	// Sequences is how many texts the engine is to generate, embed or score: choices times prompts, from 1 to math.MaxInt32.
	Sequences int
	// Media holds the JSON strings that an engine may take for a URL or a path. It is cut off after MaxMedia+1.
	Media   [][]byte
	Dropped int // router-only fields that were removed

	route             *Route
	modelAt, modelEnd int
	seen              uint32
	choices, prompts  int
	hasTemplate       bool
	hasTenantFields   bool // Confine has something to take
}

// routingKeys decide where a request goes. Parsers disagree on which of two copies counts, so the
// router and the engine could each act on a different one.
var routingKeys = map[string]uint32{
	"model": 1 << 0, "stream": 1 << 1, "previous_response_id": 1 << 2, "store": 1 << 3,
	"messages": 1 << 4, "prompt": 1 << 5, "input": 1 << 6, "cache_salt": 1 << 7, "n": 1 << 8,
}

var byteOrderMark = []byte("\xef\xbb\xbf")

// Parse checks a request's body and removes from it, in place, the fields that only a router may set.
func (v *View) Parse(route *Route, contentType, body []byte) *inference.Error {
	*v = View{route: route, Sequences: 1}
	switch route.Encoding {
	case NoBody:
		return nil
	case Multipart:
		return v.parseForm(contentType, body)
	default:
		// Engines pick their parser by this header, and must not read as a form what was checked as JSON.
		if isMultipart(contentType) {
			return inference.Errorf(http.StatusUnsupportedMediaType, "unsupported_media_type", "%s takes JSON, not a multipart form.", route.Name)
		}
		v.Body = bytes.TrimPrefix(body, byteOrderMark)
		return v.scan(scanner{body: v.Body, view: v})
	}
}

// ParseOwn reads a JSON body that the router has made of a checked one, and removes nothing.
func (v *View) ParseOwn(route *Route, body []byte) *inference.Error {
	*v = View{route: route, Body: body}
	return v.scan(scanner{body: body, view: v, own: true})
}

func (v *View) scan(s scanner) *inference.Error {
	err := s.run()
	v.Sequences = int(min(int64(max(v.choices, 1))*int64(max(v.prompts, 1)), math.MaxInt32))
	return err
}

func (v *View) set(key, body []byte, valueAt, valueEnd int) *inference.Error {
	bit := routingKeys[string(key)]
	if bit == 0 {
		switch string(key) {
		case "stream_options":
			v.StreamOptions = body[valueAt:valueEnd]
		case "thread":
			if v.route.API == inference.Messages && body[valueAt] == '{' {
				return threadUnsupported()
			}
		case "tools":
			v.Tools = body[valueAt] == '['
		case "max_tokens", "max_completion_tokens", "max_output_tokens":
			if LimitsOutput(v.route.API, string(key)) {
				v.MaxTokens = max(v.MaxTokens, readCount(body[valueAt:valueEnd]))
			}
		}
		return nil
	}
	if v.seen&bit != 0 {
		return duplicate(string(key))
	}
	v.seen |= bit
	value, ok := body[valueAt:valueEnd], true
	if string(value) == "null" {
		return nil
	}
	switch string(key) {
	case "model":
		v.Model, ok = Text(value)
		v.modelAt, v.modelEnd = valueAt, valueEnd
	case "previous_response_id":
		if v.route.API == inference.Responses {
			v.PreviousResponse, ok = Text(value)
		}
	case "cache_salt":
		v.Salt, _ = Text(value) // Any other type is the engine's to refuse.
	case "stream":
		v.Stream = string(value) == "true"
	case "store":
		v.Unstored = string(value) == "false"
	}
	if !ok {
		return inference.Errorf(http.StatusBadRequest, "invalid_type", "%q must be a string.", key).About(string(key))
	}
	return nil
}

// LimitsOutput reports whether engines heed that limit on an API. Another must not be believed, since tokens are counted by it.
func LimitsOutput(api inference.API, key string) bool {
	switch key {
	case "max_output_tokens":
		return api == inference.Responses
	case "max_completion_tokens":
		return api == inference.Chat
	default:
		return api != inference.Responses
	}
}

// threadUnsupported refuses a turn that counts on the server to keep its history. Engines ignore the field, and would
// answer without the history. On this code, Anthropic's SDK sends whole histories instead.
func threadUnsupported() *inference.Error {
	return inference.Errorf(http.StatusBadRequest, "thread_unsupported_request",
		`The engines keep no threads. Leave out "thread", and send the whole conversation with each turn.`).About("thread")
}

func duplicate(key string) *inference.Error {
	return inference.Errorf(http.StatusBadRequest, "duplicate_key", "The body has %q more than once.", key).About(key)
}

// AppendWithModel appends the pieces of the body, with model in place of the one that it names, if any.
func (v *View) AppendWithModel(parts [][]byte, model string) [][]byte {
	if v.modelEnd == 0 {
		return append(parts, v.Body)
	}
	value := []byte(model)
	if v.route.Encoding == JSON {
		value, _ = jsontext.AppendQuote(nil, model) // Invalid UTF-8 is replaced, and then matches no model.
	}
	return append(parts, v.Body[:v.modelAt], value, v.Body[v.modelEnd:])
}

// AppendMember adds a member, such as `"a":1`, to the end of a checked JSON body that is given in pieces.
func AppendMember(parts [][]byte, member string) [][]byte {
	last := &parts[len(parts)-1]
	*last = (*last)[:bytes.LastIndexByte(*last, '}')]
	if string(bytes.TrimSpace(*last)) != "{" {
		member = "," + member
	}
	return append(parts, []byte(member+"}"))
}
