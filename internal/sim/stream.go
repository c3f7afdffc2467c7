package sim

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
)

// framing is how one API writes server-sent events.
type framing struct {
	named   bool                   // each event has an "event:" line that repeats its type
	done    bool                   // the stream ends with [DONE]
	failure func(*apiError) object // nil if a failure cuts the connection
}

var openAIFraming = framing{done: true, failure: (*apiError).nested}

// errFailed ends a failed stream as a good one ends.
var errFailed = errors.New("a fault failed the stream")

// stream writes server-sent events. After its first error it writes nothing more.
type stream struct {
	framing

	events streamer
	x      *exchange
	faults Faults
	sent   int // events
	bytes  int
	err    error
}

// streamer turns a job into the events of one API. It needs token and end.
type streamer struct {
	begin func(*stream)
	token func(*stream, token)
	end   func(*stream)

	// aroundError, if set, writes the dialect's error event by calling report, with whatever goes before and after it.
	aroundError func(s *stream, report func())
}

// stream runs j and answers with its events.
func (x *exchange) stream(j *job, f framing, events streamer) error {
	x.spoil(j)
	err := j.start(x.context())
	if failure, ok := errors.AsType[*apiError](err); err != nil && (!ok || !failure.late) {
		return err
	}
	s := &stream{framing: f, events: events, x: x, faults: x.faults.Load().Faults}
	if x.dialect.usesBootstrapRooms && x.cfg.Role == rolePrefill {
		s.faults.ErrorAfter = min(s.faults.ErrorAfter, 1) // the stream may have no second event
	}
	x.w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	if !x.dialect.lateHeaders {
		s.write("")
	}
	if events.begin != nil {
		events.begin(s)
	}
	if err == nil {
		err = j.follow(x.context(), func(t token) error {
			events.token(s, t)
			return s.err
		})
	}
	if failure, ok := errors.AsType[*apiError](err); ok {
		s.fail(failure)
	}
	if err == nil {
		events.end(s)
		s.finish()
		if j.timing != "" {
			s.write("event: trtllm.perf_metrics\ndata: {\"Server-Timing\":%q}\n\n", j.timing)
		}
	}
	if errors.Is(s.err, errFailed) || errors.Is(s.err, errCut) {
		x.requests.broken.Add(1)
	}
	switch {
	case errors.Is(s.err, errFailed):
		return nil
	case err == nil && s.err != nil:
		return errCut // the job counts as finished, so not as aborted too
	}
	return cmp.Or(s.err, err)
}

// send writes one event, then any fault that is due.
func (s *stream) send(event object) {
	s.writeEvent(event)
	if s.err != nil {
		return
	}
	s.sent++
	switch s.sent {
	case s.faults.CutAfter:
		s.err = s.x.reset()
	case s.faults.EndAfter:
		s.err = errFailed
	case s.faults.ErrorAfter:
		s.fail(faultError(http.StatusInternalServerError))
	case s.faults.StallAfter:
		_, s.err = s.x.stallWhile(func(f Faults) bool { return f.StallAfter > 0 })
	}
}

func (s *stream) fail(cause *apiError) {
	if s.x.dialect.cutsFailedStreams || s.failure == nil {
		s.err = errCut
		return
	}
	report := func() { s.writeEvent(s.failure(cause)) }
	if s.events.aroundError != nil {
		s.events.aroundError(s, report)
	} else {
		report()
	}
	s.finish()
	s.err = cmp.Or(s.err, errFailed)
}

func (s *stream) finish() {
	if s.done {
		s.write("data: [DONE]\n\n")
	}
}

func (s *stream) writeEvent(event object) {
	switch data, err := encode(event); {
	case err != nil:
		s.err = err
	case s.named:
		s.write("event: %s\ndata: %s\n\n", event["type"], data)
	default:
		s.write("data: %s\n\n", data)
	}
}

func (s *stream) write(format string, args ...any) {
	if s.err != nil {
		return
	}
	data := fmt.Appendf(nil, format, args...)
	if at := s.faults.CutAtByte; at > 0 && s.bytes+len(data) >= at {
		data, s.err = data[:at-s.bytes], errCut // A reset could lose bytes that were on their way.
	}
	s.bytes += len(data)
	if _, err := s.x.w.Write(data); err != nil || http.NewResponseController(s.x.w).Flush() != nil {
		s.err = errClientLeft
	}
}
