package inference

import (
	"bytes"
	"context"
	"maps"
	"net/http"
)

type traceKey struct{}

// WithTrace makes the calls under ctx part of a client's trace, if its header lines name one (W3C Trace Context).
// It keeps no reference to lines.
func WithTrace(ctx context.Context, lines []byte) context.Context {
	var trace http.Header
	for line := range bytes.Lines(lines) {
		name, value, _ := bytes.Cut(line, []byte(":"))
		if bytes.EqualFold(name, []byte("traceparent")) || bytes.EqualFold(name, []byte("tracestate")) {
			if trace == nil {
				trace = http.Header{}
			}
			trace.Add(string(name), string(bytes.TrimSpace(value)))
		}
	}
	if trace == nil {
		return ctx
	}
	return context.WithValue(ctx, traceKey{}, trace)
}

// AddTrace gives request the trace headers that WithTrace put in its context.
func AddTrace(request *http.Request) {
	trace, _ := request.Context().Value(traceKey{}).(http.Header)
	maps.Copy(request.Header, trace)
}
