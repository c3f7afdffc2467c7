// Package traffic is the load generator: it sends a workload at a pace, and measures what comes back.
package traffic

import (
	"crypto/tls"
	"encoding/json/jsontext"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/probes/result"
	"github.com/warmgate/warmgate/probes/workload"
)

// The kinds of workload.
const (
	Unique       = "unique"
	SharedPrefix = "shared-prefix"
	Chat         = "chat"
	Agent        = "agent"
	Sessions     = "sessions"
	File         = "file"
	Trace        = "trace" // also the arrivals that keep to a trace's own times
)

// Kinds lists every kind of workload.
var Kinds = []string{Unique, SharedPrefix, Chat, Agent, Sessions, File, Trace}

// HasSessions reports whether a workload is a closed loop of sessions.
func HasSessions(w result.Workload) bool { return w.Kind == Agent || w.Kind == Sessions }

// The other arrivals.
const (
	Concurrency = "concurrency"
	Constant    = "constant"
	Poisson     = "poisson"
)

// Target is any server of the OpenAI or Anthropic API.
type Target struct {
	URL     string // its root, with no /v1
	Key     string
	TLS     *tls.Config
	Model   string
	Kind    inference.Engine // of the engines behind it, which decides the fields that may be sent
	Timeout time.Duration
}

// Options describe one measurement. It ends after Requests or Duration, whichever is set and comes first, or with its file of requests.
type Options struct {
	Workload  result.Workload
	Sessions  []workload.Session // from ReadSessions, if the workload has sessions
	Pace      result.Pace
	Requests  int
	Duration  time.Duration
	SLO       []result.Limit // from ParseSLO, which checks it
	ExtraBody map[string]jsontext.Value
	// GiveUp stops sending as soon as the SLO can no longer be met. What was sent is still awaited.
	GiveUp bool
	// Seed fixes arrivals and the order of prefixes. Text is new each time, so that no run finds another's in a cache.
	Seed uint64
	// Canaries asks each answer to start with a code of its own. A file's requests and a session's are left as they are.
	Canaries bool
	// Progress is called about once a second, if it is set. Total and left are 0 while they are unknown.
	Progress func(done, total int, left time.Duration)
}
