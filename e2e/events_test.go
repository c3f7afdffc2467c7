//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

// eventSource is where one rank publishes and replays its KV events.
type eventSource struct{ events, replay string }

// eventSources asks the engine for its ranks' sockets, by their numbers in the deployment.
func (e *engine) eventSources(t *testing.T) map[int]eventSource {
	t.Helper()
	if e.spec.kind == sglang.kind {
		source := e.fetch(t, http.MethodGet, "/server_info", "").ok(t).body.Get("kv_events")
		host := "tcp://" + source.Get("endpoint_host").String() + ":"
		return map[int]eventSource{0: {host + source.Get("endpoint_port_base").String(), host + source.Get("replay_endpoint_port_base").String()}}
	}
	sources := map[int]eventSource{}
	for rank, source := range e.fetch(t, http.MethodGet, "/kv_event_sources", "").ok(t).body.ForEach {
		sources[int(rank.Int())] = eventSource{source.Get("endpoint").String(), source.Get("replay_endpoint").String()}
	}
	return sources
}

// newBatches returns the event batches that an idle engine has published since the last call.
func (e *engine) newBatches(t *testing.T) (batches [][]byte) {
	t.Helper()
	sources := e.eventSources(t)
	if e.spec.kind == sglang.kind {
		// Its scheduler publishes after it has replied. The same loop answers
		// /server_info, so a whole turn of it lies between two such answers.
		e.eventSources(t)
	}
	for rank, source := range sources {
		cmd := exec.CommandContext(t.Context(), installed(t, "venv/bin/python"),
			"python/replay.py", source.replay, strconv.FormatInt(e.batches[rank], 10))
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("replay from %s at %q: %v\n%s", e.name, source.replay, err, output)
		}
		for line := range strings.Lines(string(output)) {
			var sequence int64
			var payload []byte
			if _, err := fmt.Sscanf(line, "%d %x", &sequence, &payload); err != nil || sequence != e.batches[rank] {
				t.Fatalf("%s replayed %q, want batch %d", e.name, line, e.batches[rank])
			}
			batches = append(batches, payload)
			e.batches[rank]++
		}
	}
	return batches
}

// awaitEvents waits until the router has applied every batch that an idle engine has published, and returns the new ones.
// The counts agree after an engine restart too: its new ports give it a new feed in the router.
func (r *router) awaitEvents(t *testing.T, e *engine) (batches [][]byte) {
	t.Helper()
	r.awaitEvery(t, 20*time.Millisecond, time.Minute, func() error {
		batches = append(batches, e.newBatches(t)...)
		var published int64
		for _, n := range e.batches {
			published += n
		}
		if cache := r.status(t, e).Get("cache"); cache.Get("batches").Int() != published {
			return fmt.Errorf("%s has published %d batches, and the router has %s", e.name, published, cache.Raw)
		}
		return nil
	})
	return batches
}

// awaitExact waits until each engine has passed attestation, and its events have arrived.
func (r *router) awaitExact(t *testing.T, engines ...*engine) {
	t.Helper()
	for _, e := range engines {
		r.awaitStatus(t, e, "cache.routing", "exact")
		r.awaitEvents(t, e)
	}
}
