package pd

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/warmgate/warmgate/internal/openai"
)

// trtllm is TensorRT-LLM's: a context leg, whose reply says how the generation leg goes on.
type trtllm struct{}

const (
	disaggParams = "disaggregated_params"
	promptIDs    = "prompt_token_ids"
	requestID    = "disagg_request_id"
	// Ids below this are the workers' own.
	minRequestID = 1 << 42
)

func (trtllm) Traits() Traits { return Traits{ServesWhole: true} }

func (trtllm) Check(api API, body []byte) error {
	if api != Chat && api != Completions {
		return errors.New("TensorRT-LLM splits only chat and completions into prefill and decode")
	}
	return shapeOf(api, body).sequential()
}

// unknownID matches pydantic's report, as text or as a list, if its first fault is the id. What follows may
// quote the request, and a client must not be able to make the router drop the id for everyone.
var unknownID = regexp.MustCompile(`^(\d+ validation errors?.*\n\s*|\[)?(` +
	`disaggregated_params\.` + requestID + `\n\s*Extra inputs|` +
	`\{'type': 'extra_forbidden', 'loc': \(('body', )?'disaggregated_params', '` + requestID + `'\)|` +
	`Extra inputs are not permitted: disaggregated_params\.` + requestID + `$)`)

// RefusesID reports whether a prefill's 400 is that of a TensorRT-LLM too old to know the request id.
func RefusesID(reply []byte) bool {
	var fields [2][]byte
	openai.Pick(reply, []string{"message", "error"}, fields[:])
	return slices.ContainsFunc(fields[:], func(field []byte) bool {
		text, _ := openai.Text(field)
		return unknownID.Match(text)
	})
}

func (trtllm) Prefill(r *Request) Leg {
	params := []byte(`{"request_type":"context_only"}`)
	if !r.Anonymous {
		params = fmt.Appendf(params[:len(params)-1], `,"%s":%d}`, requestID, minRequestID+r.Nonce%(math.MaxInt64-minRequestID))
	}
	return Leg{Body: openai.Splice(nil, r.Body, openai.Set("stream", falsehood), openai.Remove("stream_options"), openai.Set(disaggParams, params))}
}

func (trtllm) Decode(r *Request, prefillReply []byte) (Handoff, error) {
	var reply, request [2][]byte
	openai.Pick(prefillReply, []string{"choices", promptIDs}, reply[:])
	choice := first(reply[0])
	if finish := string(openai.Member(choice, "finish_reason")); finish != "" && finish != `"length"` && finish != `"not_finished"` {
		return finishedEarly(r, prefillReply, choice), nil
	}
	params := openai.Member(choice, disaggParams)
	if openai.Member(params, "ctx_request_id") == nil {
		return whole(r)
	}
	changes := []openai.Change{openai.Set(disaggParams, openai.Spliced(params, openai.Set("request_type", []byte(`"generation_only"`))))}
	// The ids spare the decoder tokenizing again. It refuses them with a named tool, and could not echo them as text.
	openai.Pick(r.Body, []string{"tool_choice", "echo"}, request[:])
	if ids := reply[1]; first(ids) != nil && !bytes.HasPrefix(request[0], []byte("{")) && !isTrue(request[1]) {
		key := promptIDs
		if r.API == Completions {
			key = "prompt"
		}
		changes = append(changes, openai.Set(key, ids))
	}
	return Handoff{Body: openai.Splice(nil, r.Body, changes...), Header: signature(r.Key, params)}, nil
}

func first(list []byte) []byte {
	for element := range openai.Elements(list) {
		return element
	}
	return nil
}

// signature vouches for the fields that tell a decoder where to connect: an HMAC of their compact JSON, keys sorted.
func signature(key string, params []byte) string {
	if key == "" {
		return ""
	}
	var fields [3][]byte
	openai.Pick(params, []string{"ctx_info_endpoint", "encoded_opaque_state", "multimodal_cache_salt"}, fields[:])
	endpoint, state, salt := fields[0], fields[1], fields[2]
	if bytes.HasPrefix(endpoint, []byte("[")) { // The decoder checks only the first of a list.
		endpoint = first(endpoint)
	}
	signed := fmt.Appendf(nil, `{"ctx_info_endpoint":%s,"encoded_opaque_state":%s`, dumps(endpoint), dumps(state))
	if salt != nil {
		signed = fmt.Appendf(signed, `,"multimodal_cache_salt":%s`, dumps(salt))
	}
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(append(signed, '}'))
	return fmt.Sprintf("X-Trtllm-Disagg-Auth: sha256=%x\r\n", mac.Sum(nil))
}

// dumps writes a string or a null as Python's json.dumps does, in ASCII.
func dumps(value []byte) (ascii []byte) {
	if value == nil {
		return []byte("null")
	}
	if text, ok := openai.Text(value); ok {
		value, _ = jsontext.AppendQuote(nil, text) // If the prefill wrote invalid UTF-8, the decoder says so.
	}
	for _, r := range string(value) {
		if r <= '~' {
			ascii = append(ascii, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	return ascii
}

// oneLine is safe for JSON, whose strings hold no raw line ends.
var oneLine = strings.NewReplacer("\n", "", "\r", "")

// finishedEarly makes the context leg's reply the client's, without what was meant for a decoder.
func finishedEarly(r *Request, reply, choice []byte) Handoff {
	var request [2][]byte
	openai.Pick(r.Body, []string{"stream", "stream_options"}, request[:])
	list := func(choice []byte) []byte { return slices.Concat([]byte("["), choice, []byte("]")) }
	choice = openai.Spliced(choice, openai.Remove(disaggParams))
	reply = openai.Spliced(reply, openai.Remove(promptIDs), openai.Set("choices", list(choice)))
	if !isTrue(request[0]) {
		return Handoff{Answer: reply}
	}
	if r.API == Chat {
		choice = openai.Spliced(choice, openai.Remove("message"), openai.Set("delta", openai.Member(choice, "message")))
		reply = openai.Spliced(reply, openai.Set("object", []byte(`"chat.completion.chunk"`)))
	}
	var events []byte
	event := func(data []byte) { events = fmt.Appendf(events, "data: %s\n\n", oneLine.Replace(string(data))) }
	event(openai.Spliced(reply, openai.Set("choices", list(choice)), openai.Remove("usage")))
	if isTrue(openai.Member(request[1], "include_usage")) {
		event(openai.Spliced(reply, openai.Set("choices", list(nil))))
	}
	return Handoff{Answer: append(events, "data: [DONE]\n\n"...), Streamed: true}
}
