package discovery

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"
)

// A source is where one look-up's replicas are listed.
type source interface {
	// query asks the source once.
	query(ctx context.Context) answer
	// follow reports an answer whenever the list may have changed, until ctx ends.
	follow(ctx context.Context, report func(answer))
}

// An answer is a source's reply. It may have both a list and an error: a service that does not exist is an error,
// and has no pods.
type answer struct {
	endpoints []endpoint
	listed    bool // if false, the last list stays in force
	err       error
}

// An endpoint is where a source says that an engine is.
type endpoint struct {
	host   string
	port   int
	weight float64 // relative to the mean of its look-up

	pod, podID            string // empty unless it is a pod
	terminating, notReady bool
	notServing            bool // it is terminating, and fails its readiness probe too
	unlisted              bool // no longer listed, and kept only by a removalDelay
}

func compareEndpoints(a, b endpoint) int {
	return cmp.Or(cmp.Compare(a.pod, b.pod), cmp.Compare(a.host, b.host), cmp.Compare(a.port, b.port))
}

// rootCause returns a network error's text without its addresses. They hold a local port that differs with every
// attempt, which would make one failure look like many.
func rootCause(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op
	}
	text := err.Error()
	if _, after, found := strings.Cut(text, "->"); found {
		if _, cause, found := strings.Cut(after, ": "); found {
			return cause
		}
	}
	return text
}
