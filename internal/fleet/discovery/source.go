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
	// ask asks once.
	ask(ctx context.Context) answer
	// follow reports an answer whenever there may be news, until ctx ends.
	follow(ctx context.Context, report func(answer))
}

// An answer may have both a list and an error: a service that does not exist has no pods.
type answer struct {
	endpoints []endpoint
	listed    bool // if not, the last list stands
	err       error
}

// An endpoint is where a source says that an engine is.
type endpoint struct {
	host   string
	port   int
	weight float64 // relative to the mean of its look-up

	pod, podID            string // empty unless it is a pod
	terminating, notReady bool
	vanished              bool // a moment ago
}

func byPlace(a, b endpoint) int {
	return cmp.Or(cmp.Compare(a.pod, b.pod), cmp.Compare(a.host, b.host), cmp.Compare(a.port, b.port))
}

// rootCause leaves out the addresses in a network error. They hold a port that differs with every
// attempt, which would make one fault look like many.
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
