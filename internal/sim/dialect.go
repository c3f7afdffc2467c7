package sim

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// dialect is all that differs between the engines on the wire.
type dialect struct {
	blockSize int // by default

	routes      map[string]route // beyond commonRoutes
	needsKey    func(path string) bool
	modelCard   func(cfg Config, id, parent string) object
	errorBody   func(path string, err *apiError) object
	knownFields map[string][]string // by path, where a request may have no others
	saltedPaths []string            // where cache_salt is heeded; nil for everywhere

	healthTime           time.Duration
	adoptsRequestID      bool            // a reply's id is made from the X-Request-Id header
	nullOnCacheMiss      bool            // usage has no prompt_tokens_details unless something was cached
	lateHeaders          bool            // a stream's headers wait for its first event
	fingerprintsStreams  bool            // a stream's last event has system_fingerprint
	cutsFailedStreams    bool            // a failed stream has no error event
	returnsTokenIDs      bool            // return_token_ids is honoured
	joinsPartsWithSpaces bool            // a message's parts are joined by spaces, not newlines
	showsChosenTools     bool            // the prompt leaves out the tools that tool_choice rules out
	effortSetsThinking   bool            // reasoning_effort also sets the template's enable_thinking
	pinsByHeader         bool            // X-Data-Parallel-Rank is honoured
	pinsByBody           bool            // routed_dp_rank is honoured
	ignoresRankHeader    map[string]bool // by path

	leg                func(*exchange, jobSpec) (leg, error) // reads a request's part in a handoff
	usesBootstrapRooms bool                                  // both legs run at once, and a worker plays only its own role
	takesPromptIDs     bool                                  // a chat's prompt_token_ids replace its rendered messages

	eventFormat eventFormat // for ZeroMQ; nil where events are drained over HTTP

	metricsPath string
	metrics     func(cfg Config, rank int, s Stats) []prometheus.Metric
}

var dialects = map[string]*dialect{"vllm": vllm(), "sglang": sglang(), "trtllm": trtllm()}

func (d *dialect) checkFields(path string, body []byte) error {
	known, strict := d.knownFields[path]
	if !strict {
		return nil
	}
	return checkMembers(body, known, "")
}

// checkMembers refuses an object that has members beyond the known ones, and names the first.
func checkMembers(body []byte, known []string, prefix string) error {
	var fields map[string]jsontext.Value
	if err := json.Unmarshal(body, &fields, jsontext.AllowDuplicateNames(true)); err != nil {
		return schemaError("Invalid request: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(known, name) {
			return schemaError("Extra inputs are not permitted: %s%s", prefix, name)
		}
	}
	return nil
}

func isVersioned(path string) bool {
	return strings.HasPrefix(path, "/v1") || strings.HasPrefix(path, "/v2")
}
