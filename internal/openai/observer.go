package openai

import (
	"bytes"

	"github.com/warmgate/warmgate/inference"
)

const (
	// maxCarry bounds what is kept of an event that arrives in pieces, or of a reply whose id is still to come.
	maxCarry = 256 << 10
	// seam is longer than any usage object, so one that is split between pieces is found whole.
	seam = 1 << 10
)

// Observer reads what metrics and routing need from a reply as it passes, in pieces of any size.
type Observer struct {
	Usage      inference.Usage
	ResponseID string // of a Responses reply
	Failed     bool   // the stream held an error event
	Ended      bool   // the stream held its API's last event

	api         inference.API
	events      bool
	midLine     bool // carry has lost the start of its line
	midEvent    bool
	fromTimings bool    // Usage is from llama.cpp's timings, which a request can ask for in every event
	named       outcome // what the event's name says, for when its data is too long to walk
	carry       []byte
}

type outcome struct{ ended, failed bool }

func outcomeOf(eventType []byte) outcome {
	switch string(eventType) {
	case "error", "response.failed":
		return outcome{ended: true, failed: true}
	case "response.completed", "response.incomplete", "message_stop", "transcript.text.done":
		return outcome{ended: true}
	default:
		return outcome{}
	}
}

func (o *Observer) note(event outcome) {
	o.Ended, o.Failed = o.Ended || event.ended, o.Failed || event.failed
}

// Reset readies o for a reply of the given API: server-sent events, or else one JSON document.
func (o *Observer) Reset(api inference.API, events bool) {
	*o = Observer{api: api, events: events, carry: o.emptyCarry()}
}

func (o *Observer) emptyCarry() []byte {
	if cap(o.carry) > 4*seam {
		return nil
	}
	return o.carry[:0]
}

// BetweenEvents reports whether an event of the router's own could follow what has passed.
func (o *Observer) BetweenEvents() bool { return o.events && !o.midEvent && len(o.carry) == 0 }

// Observe takes the reply's next piece and returns how many events with generated text it completed.
func (o *Observer) Observe(p []byte) (texts int) {
	if !o.events {
		o.observeDocument(p)
		return 0
	}
	for len(p) > 0 {
		line, rest, ended := bytes.Cut(p, []byte{'\n'})
		p = rest
		if !ended || len(o.carry) > 0 {
			o.carry = append(o.carry, line...)
			line = o.carry
		}
		if !ended && len(line) <= maxCarry {
			break
		}
		if o.observeLine(line) {
			texts++
		}
		if o.midLine && ended {
			o.note(o.named)
		}
		if o.midLine = !ended; o.midLine {
			o.keepSeam(o.carry)
		} else {
			o.carry = o.emptyCarry()
		}
	}
	return texts
}

func (o *Observer) observeDocument(p []byte) {
	if o.api == inference.Responses && o.ResponseID == "" && !o.midLine {
		o.carry = append(o.carry, p...)
		o.readID(o.carry)
		if o.midLine = len(o.carry) > maxCarry; o.ResponseID == "" && !o.midLine {
			scanUsage(&o.Usage, o.carry[max(0, len(o.carry)-len(p)-seam):], o.api) // The id may never come.
			return
		}
		p, o.carry = o.carry, o.carry[:0]
	}
	if len(o.carry) > 0 {
		o.carry = append(o.carry, p[:min(len(p), seam)]...)
		scanUsage(&o.Usage, o.carry, o.api)
		if len(p) <= seam {
			o.keepSeam(o.carry)
			return
		}
	}
	scanUsage(&o.Usage, p, o.api)
	o.keepSeam(p)
}

func (o *Observer) keepSeam(p []byte) { o.carry = append(o.carry[:0], p[max(0, len(p)-seam):]...) }

func (o *Observer) observeLine(line []byte) (hasText bool) {
	if o.midLine {
		scanUsage(&o.Usage, line, o.api)
		return false
	}
	line = bytes.TrimSpace(line)
	if o.midEvent = len(line) > 0; !o.midEvent {
		o.named = outcome{}
	}
	data, ok := bytes.CutPrefix(line, []byte("data:"))
	if !ok {
		if name, ok := bytes.CutPrefix(line, []byte("event:")); ok {
			o.named = outcomeOf(bytes.TrimSpace(name))
		}
		return false
	}
	if data = data[skipSpace(data, 0):]; string(data) == "[DONE]" {
		o.Ended = true
		return false
	}
	scanUsage(&o.Usage, data, o.api)
	if bytes.HasSuffix(data, []byte("}}")) && (o.fromTimings || !o.Usage.Reported) {
		o.fromTimings = readTimings(&o.Usage, findKey(data, `timings"`))
	}
	o.readKind(data)
	if o.api == inference.Completions {
		return isText(findKey(data, `text"`))
	}
	return deltaHasText(findKey(data, `delta"`))
}

// readKind notes errors, last events and the response's id.
func (o *Observer) readKind(data []byte) {
	if o.api == inference.Responses && o.ResponseID == "" {
		o.readID(findKey(data, `response"`))
	}
	for key, value := range Members(data) {
		switch string(key) {
		case "error":
			o.Failed = o.Failed || string(value) != "null"
		case "type":
			eventType, _ := Text(value)
			o.note(outcomeOf(eventType))
			return
		}
		// These two APIs put an error first, so their every chunk need not be walked.
		if o.api == inference.Chat || o.api == inference.Completions {
			return
		}
	}
}

func (o *Observer) readID(response []byte) {
	for key, value := range Members(response) {
		if string(key) == "id" {
			if id, ok := Text(value); ok && len(id) <= maxID {
				o.ResponseID = string(id)
			}
			return
		}
	}
}

// deltaHasText tells generated text, reasoning and tool calls from a delta that only names the role.
func deltaHasText(delta []byte) bool {
	for key, value := range Members(delta) {
		switch string(key) {
		case "content", "reasoning", "reasoning_content", "refusal", "text", "thinking", "partial_json":
			if isText(value) {
				return true
			}
		case "tool_calls":
			if bytes.IndexByte(value, '{') >= 0 {
				return true
			}
		}
	}
	return isText(delta)
}

func isText(value []byte) bool { return len(value) > 2 && value[0] == '"' && value[1] != '"' }
