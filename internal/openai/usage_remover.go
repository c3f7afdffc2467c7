package openai

import (
	"bytes"

	"github.com/warmgate/warmgate/inference"
)

// maxCarry bounds what is kept of an event that arrives in pieces.
const maxCarry = 256 << 10

// usageOptions ask for one last event with the usage. Some releases of TensorRT-LLM would otherwise put it in every event.
const usageOptions = `{"include_usage":true,"continuous_usage_stats":false}`

// CanAddUsage reports whether the request is a stream that would end without its usage, and
// whose engine can be asked for it in such a way that a [UsageRemover] restores the reply.
func (v *View) CanAddUsage(engine inference.Engine) bool {
	if !v.Stream || v.route.API != inference.Chat && v.route.API != inference.Completions {
		return false
	}
	switch engine {
	case inference.VLLM:
		// Each choice's last event would have to wait for the fingerprint that comes with the usage.
		if v.Sequences > 1 {
			return false
		}
	case inference.SGLang, inference.TRTLLM:
	default:
		return false // llama.cpp gives its counts unasked, and another server may refuse the field.
	}
	if v.StreamOptions == nil || string(v.StreamOptions) == "null" {
		return true
	}
	// Where a client sends options without include_usage, engines differ on the default.
	continuous := Member(v.StreamOptions, "continuous_usage_stats")
	return string(Member(v.StreamOptions, "include_usage")) == "false" && (continuous == nil || string(continuous) == "false")
}

// AddUsage makes a body for which CanAddUsage holds, given in pieces, ask for usage.
func (v *View) AddUsage(parts [][]byte) [][]byte {
	switch {
	case v.StreamOptions == nil:
		return AppendMember(parts, `"stream_options":`+usageOptions)
	case string(v.StreamOptions) == "null":
		return Splice(nil, bytes.Join(parts, nil), Set("stream_options", []byte(usageOptions)))
	default:
		options := Spliced(v.StreamOptions, Set("include_usage", []byte("true")), Set("continuous_usage_stats", []byte("false")))
		return Splice(nil, bytes.Join(parts, nil), Set("stream_options", options))
	}
}

// UsageRemover turns a stream whose usage the router asked for back into the stream that the client asked for.
//
// It drops the event that has the usage. vLLM puts its system_fingerprint in a stream's last event, so there
// the event with the finish reason is held until the usage has come, which the engine writes right after it.
type UsageRemover struct {
	movesFingerprint bool
	off              bool   // the engine reports usage unasked, so the stream is the client's as it is
	partial          []byte // the start of an event whose end has not arrived
	midEvent         bool   // the start of an event was too long to keep, and has been passed on
	finish           []byte // the held event
}

var eventEnd = []byte("\n\n")

// Reset readies r for a stream from that engine.
func (r *UsageRemover) Reset(engine inference.Engine) {
	*r = UsageRemover{movesFingerprint: engine == inference.VLLM}
}

// Remove takes the stream's next piece, and returns what can be passed on.
func (r *UsageRemover) Remove(p []byte) (out []byte) {
	atBoundary := r.partial == nil && r.finish == nil && !r.midEvent && bytes.HasSuffix(p, eventEnd)
	if r.off || atBoundary && !hasUsage(p) && !r.finishes(p) {
		return p
	}
	searched := max(len(r.partial)-1, 0)
	r.partial = append(r.partial, p...)
	for !r.off {
		end := bytes.Index(r.partial[searched:], eventEnd)
		if end < 0 {
			break
		}
		end += searched + len(eventEnd)
		out = r.appendEvent(out, r.partial[:end:end])
		r.partial, searched = r.partial[end:], 0
	}
	switch {
	case r.off:
		out = append(out, r.Flush()...)
	case len(r.partial) == 0:
		r.partial = nil
	case len(r.partial) > maxCarry:
		last := len(r.partial) - 1 // That byte is kept, as it may be the first of the event's end.
		out = append(append(out, r.finish...), r.partial[:last]...)
		r.finish, r.partial = nil, []byte{r.partial[last]}
		r.midEvent = true
	}
	return out
}

// Flush returns what is still held when the stream ends.
func (r *UsageRemover) Flush() []byte {
	rest := append(r.finish, r.partial...) //nolint:gocritic // Both are given up here.
	r.finish, r.partial = nil, nil
	return rest
}

func (r *UsageRemover) appendEvent(out, event []byte) []byte {
	finish, whole := r.finish, !r.midEvent
	r.finish, r.midEvent = nil, false
	if data, ok := bytes.CutPrefix(event, []byte("data:")); whole && ok && hasUsage(data) {
		var fields [3][]byte
		Pick(data, []string{"usage", "choices", "system_fingerprint"}, fields[:])
		usage, choices, fingerprint := fields[0], fields[1], fields[2]
		if usage != nil && string(choices) == "[]" {
			return append(out, withFingerprint(finish, fingerprint)...)
		}
		r.off = usage != nil
	}
	out = append(out, finish...)
	if whole && !r.off && r.finishes(event) {
		r.finish = event
		return out
	}
	return append(out, event...)
}

// finishes reports whether p has an event that must be held for its fingerprint.
func (r *UsageRemover) finishes(p []byte) bool {
	return r.movesFingerprint && bytes.Contains(p, []byte(`finish_reason":"`))
}

func hasUsage(p []byte) bool {
	for {
		if p = findKey(p, `usage"`); len(p) == 0 || p[0] == '{' {
			return len(p) > 0
		}
	}
}

func withFingerprint(event, fingerprint []byte) []byte {
	start := bytes.IndexByte(event, '{')
	if fingerprint == nil || start < 0 || skipValue(event, start) < 0 {
		return event
	}
	return append(event[:start:start], Spliced(event[start:], Set("system_fingerprint", fingerprint))...)
}
