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

// Such errors may quote the whole input, so the id must be named as the fault's place, not as a key.
var unknownID = regexp.MustCompile(`(not permitted: |disaggregated_params\W{1,6})` + requestID + `(\\?['"])?($|[^:'"\\])`)

// RefusesID reports whether a prefill's 400 is that of a TensorRT-LLM too old to know the request id.
func RefusesID(reply []byte) bool { return unknownID.Match(reply) }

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
	var choice []byte
	for choice = range openai.Elements(reply[0]) {
		break
	}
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
	if ids := reply[1]; ids != nil && !bytes.HasPrefix(request[0], []byte("{")) && !isTrue(request[1]) {
		key := promptIDs
		if r.API == Completions {
			key = "prompt"
		}
		changes = append(changes, openai.Set(key, ids))
	}
	return Handoff{Leg: Leg{Body: openai.Splice(nil, r.Body, changes...), Header: signature(r.Key, params)}}, nil
}

// signature vouches for the fields that tell a decoder where to connect: an HMAC of their compact JSON, keys sorted.
func signature(key string, params []byte) string {
	if key == "" {
		return ""
	}
	keys := []string{"ctx_info_endpoint", "encoded_opaque_state", "multimodal_cache_salt"}
	values := make([][]byte, len(keys))
	openai.Pick(params, keys, values)
	var changes []openai.Change
	for i, value := range values {
		if value == nil && i < 2 {
			value = []byte("null")
		}
		changes = append(changes, openai.Set(keys[i], value))
	}
	signed := jsontext.Value(openai.Spliced([]byte("{}"), changes...))
	_ = signed.Canonicalize() // If the prefill wrote invalid JSON, the decoder says so.
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(signed)
	return fmt.Sprintf("X-Trtllm-Disagg-Auth: sha256=%x\r\n", mac.Sum(nil))
}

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
	event := func(data jsontext.Value) {
		_ = data.Compact(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) // An event is one line.
		events = fmt.Appendf(events, "data: %s\n\n", []byte(data))
	}
	event(openai.Spliced(reply, openai.Set("choices", list(choice)), openai.Remove("usage")))
	if isTrue(openai.Member(request[1], "include_usage")) {
		event(openai.Spliced(reply, openai.Set("choices", list(nil))))
	}
	return Handoff{Answer: append(events, "data: [DONE]\n\n"...), Streamed: true}
}
