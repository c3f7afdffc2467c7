package sim

import (
	"context"
	"net/http"
)

// finishAbort is the finish reason of a request that the engine ends itself, as when it pauses or shuts down.
const finishAbort = "abort"

// StreamFaults are the ways in which an answer goes wrong under status 200.
type StreamFaults struct {
	// These count the events of each stream that starts while they are set.
	CutAfter   int `json:"cut_after"`   // then the connection is reset
	EndAfter   int `json:"end_after"`   // then the body ends as a good one would
	ErrorAfter int `json:"error_after"` // then the stream fails as this engine's streams do
	StallAfter int `json:"stall_after"` // then nothing comes until this is cleared or the client leaves

	CutAtByte int `json:"cut_at_byte"` // the connection is closed after this many bytes of a stream's body

	AbortAfter int  `json:"abort_after"` // the engine aborts each answer, streamed or not, at this many tokens
	QueueFull  bool `json:"queue_full"`  // generation is refused with 503, which SGLang tells a stream under 200
}

func (f StreamFaults) check() error {
	if min(f.CutAfter, f.EndAfter, f.ErrorAfter, f.StallAfter, f.CutAtByte, f.AbortAfter) < 0 {
		return badRequest("", "Invalid faults: a number of events, bytes or tokens is negative.")
	}
	return nil
}

// spoil subjects a job that has not started to the faults that change its answer.
func (x *exchange) spoil(j *job) {
	faults := x.faults.Load()
	if faults.QueueFull {
		refusal := newError(http.StatusServiceUnavailable, "", "The request queue is full.")
		refusal.late = x.isSGLang()
		j.leg.before = func(context.Context, *job) error { return refusal }
	}
	for _, q := range j.sequences {
		if faults.AbortAfter > 0 {
			q.cutShort(faults.AbortAfter, finishAbort)
		}
	}
}

// generate completes the job of an unstreamed answer.
func (x *exchange) generate(j *job) error {
	x.spoil(j)
	return j.complete(x.context())
}

func (x *exchange) isSGLang() bool { return x.cfg.Engine == "sglang" }
