package openai

import (
	"bytes"
	"cmp"

	"github.com/warmgate/warmgate/inference"
)

// seam is longer than any usage object, so one that is split between pieces is found whole.
const seam = 1 << 10

// Observer reads a reply as it passes, in pieces of any size. It finds what metrics and routing need,
// and is the one judge, for the router and the probes, of whether the reply is a whole answer.
type Observer struct {
	Usage      inference.Usage
	ResponseID string // of a Responses reply
	Sequence   int    // the sequence_number that follows a Responses stream's events
	// Background says that the reply is of a response that the engine generates whether or not its client stays.
	Background bool
	// Stored may be set after Reset, for a reply of [inference.Other] that reads a stored response.
	Stored bool

	// Begun says that the stream has got beyond its opening events, which carry nothing generated, without failing.
	Begun bool
	// Ended says that the stream has had its API's last event, or that the document has closed.
	Ended bool
	// Failure is why the reply is not a whole answer. It is nil while the reply may still be one.
	Failure *inference.Error
	// Raises says that the stream has an error event on which its API's official SDK raises.
	Raises bool
	// Withholds keeps back an event that tells of a failure, since the answer may go on elsewhere. Withheld says that it would have been
	// passed on. Engines close a block before they abort, so an event that closes one then passes only with the next.
	Withholds, Withheld bool
	// Unread is how much of the last piece follows a withheld event.
	Unread int

	api     inference.API
	events  bool
	lenient bool // the server is not known to send both a finish reason and [DONE]

	event       event
	choices     choices
	stopReason  bool // a Messages reply has given one
	fromTimings bool // Usage is from llama.cpp's timings, which a request can ask for in every event
	outputSize  int  // the output tokens so far, times tokenBytes
	counted     bool // no text has followed the engine's last count
	carry       abridger
}

// Reset readies o for a reply of the given API and engine: server-sent events, or else one JSON document.
// A reply of [inference.Other] fails only by an error event.
func (o *Observer) Reset(api inference.API, engine inference.Engine, events bool) {
	*o = Observer{
		api: api, events: events, lenient: cmp.Or(engine, inference.Generic) == inference.Generic,
		choices: choices{finished: o.choices.finished[:0]}, carry: o.carry,
	}
	o.carry.reset()
}

// Stopped reports that the reply has failed in a way that its client's SDK would not notice. Nothing more is to be
// passed on or observed, and the client must be told by other means.
func (o *Observer) Stopped() bool { return o.Failure != nil && (!o.Raises || o.Withheld) }

// Observe takes the reply's next piece. The reply can be passed on up to p[:pass], which for a stream is the end of an
// event, or no further than before if pass is 0. Texts is how many events with generated text that adds.
func (o *Observer) Observe(p []byte) (pass, texts int) {
	if o.Stopped() {
		return 0, 0
	}
	if !o.events {
		return o.observeDocument(p), 0
	}
	for at := 0; at < len(p) && !o.Stopped(); {
		line, _, ended := bytes.Cut(p[at:], []byte{'\n'})
		at += len(line) + 1
		if !ended || len(o.carry.text) > 0 {
			o.carry.add(line)
			line = o.carry.text
		}
		if !ended {
			break
		}
		line = bytes.TrimSpace(line)
		o.readLine(line)
		if o.event.hasText {
			o.event.textSize += o.carry.omitted
		}
		o.carry.reset()
		if len(line) > 0 {
			continue
		}
		o.Unread = len(p) - at
		if o.endEvent() && (!o.Withholds || !o.event.closes || o.stopReason || o.Failure != nil) {
			pass = at
			if o.event.hasText {
				texts++
			}
		}
		o.event = event{}
	}
	return pass, texts
}

// End notes that the reply's body is over. Unless o has then Stopped, the rest of the reply can be passed on.
func (o *Observer) End() {
	if o.api == inference.Other || o.Failure != nil {
		return
	}
	if o.events {
		o.readLine(bytes.TrimSpace(o.carry.text))
		if o.event.kind == doneEvent { // No SDK needs it, so it may lack the empty line that ends an event.
			o.endEvent()
		}
	}
	// Some servers end a good stream at its finish reasons.
	omitsDone := o.lenient && o.events && o.event.lines == 0 && o.choices.allFinished()
	if !o.Ended && !omitsDone {
		o.Failure = ErrUnfinished
	}
}

// endEvent judges the event that has just been read, and reports whether it can be passed on.
func (o *Observer) endEvent() (pass bool) {
	e := &o.event
	if o.Failure != nil || e.lines == 0 && e.err == nil && !e.namedError {
		return true
	}
	o.countOutput()
	o.Failure = o.judgeEvent(e)
	o.Ended = o.Ended || e.kind == doneEvent || e.kind == lastEvent || e.kind == failedEvent
	switch {
	case o.Failure == nil:
		o.Begun = o.Begun || e.kind != openingEvent
		return true
	case o.api == inference.Other:
		o.Raises = true // Its events are not known well enough to replace one.
	case o.api == inference.Messages:
		o.Raises = e.namedError // Anthropic's SDKs go by the event's name.
	default:
		o.Raises = e.hasError // OpenAI's go by its data alone.
	}
	// OpenAI's SDKs do not raise on response.failed, but other clients take their error from it.
	pass = o.Raises || e.kind == failedEvent
	o.Withheld = pass && o.Withholds
	return pass && !o.Withholds
}

func (o *Observer) judgeEvent(e *event) *inference.Error {
	isLast := e.kind == doneEvent || e.kind == lastEvent
	switch {
	case e.err != nil:
		return e.err
	case e.namedError:
		return engineError(nil)
	case e.aborted || e.kind == failedEvent:
		return ErrAborted
	case o.api == inference.Other || o.Ended:
		return nil
	case e.unclosed && e.lines == 1, isLast && !o.finishedBefore(e.kind):
		return ErrUnfinished
	default:
		return nil
	}
}

// finishedBefore reports whether a stream that ends with an event of that kind is whole.
func (o *Observer) finishedBefore(last eventKind) bool {
	switch o.api {
	case inference.Messages:
		return last == lastEvent && o.stopReason
	case inference.Responses:
		return last == lastEvent
	default:
		// A server that gives finish reasons must give one for each choice.
		return o.choices.allFinished() || o.lenient && o.Begun && o.choices.count == 0
	}
}

func (o *Observer) observeDocument(p []byte) (pass int) {
	switch {
	case o.api == inference.Other:
		o.findUsage(p)
	case o.Ended:
	case len(o.carry.text) == 0 && o.readDocument(p): // Most come in one piece, and need no copy.
	default:
		o.carry.add(p)
		start := bytes.TrimSpace(o.carry.text)
		if len(start) > 0 && start[0] != '{' || o.carry.closed() && !o.readDocument(start) {
			o.Failure = ErrUnfinished
		}
	}
	if o.Stopped() {
		return 0
	}
	return len(p)
}

// readDocument judges an unstreamed answer, if b holds all of it.
func (o *Observer) readDocument(b []byte) (read bool) {
	if b = bytes.TrimSpace(b); len(b) == 0 || b[0] != '{' || b[len(b)-1] != '}' {
		return false
	}
	e := &o.event
	*e, o.choices.count, o.choices.finished = event{}, 0, o.choices.finished[:0]
	o.readData(b)
	if e.unclosed {
		return false
	}
	o.Ended = true
	e.textSize += o.carry.omitted
	o.countOutput()
	var finished bool
	switch o.api {
	case inference.Messages:
		finished = o.stopReason
	case inference.Responses:
		finished = e.hasStatus || o.lenient && o.ResponseID != ""
	default:
		finished = o.choices.allFinished() || o.lenient && o.choices.count == 0 && len(o.choices.finished) > 0
	}
	o.Failure = o.judgeEvent(e)
	if o.Failure == nil && !finished {
		o.Failure = ErrUnfinished
	}
	return true
}

// findUsage searches a document that need not be walked, such as megabytes of embeddings.
func (o *Observer) findUsage(p []byte) {
	tail := &o.carry.text
	if len(*tail) > 0 {
		*tail = append(*tail, p[:min(len(p), seam)]...)
		o.search(*tail)
	}
	if len(*tail) > 0 && len(p) <= seam {
		p = *tail
	} else {
		o.search(p)
	}
	*tail = append((*tail)[:0], p[max(0, len(p)-seam):]...)
}

func (o *Observer) search(fragment []byte) {
	scanUsage(&o.Usage, fragment, o.api)
	for o.Stored && !o.Background && len(fragment) > 0 {
		fragment = findKey(fragment, `background"`)
		o.Background = bytes.HasPrefix(fragment, []byte("true"))
	}
}

// Finished reports whether a stream's answer is whole, though its usage and its last event may be yet to come.
func (o *Observer) Finished() bool { return o.Ended || o.stopReason || o.choices.allFinished() }
