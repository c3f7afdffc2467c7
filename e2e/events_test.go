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

// eventAddresses asks the engine where it publishes and replays its KV events.
func (e *engine) eventAddresses(t *testing.T) (events, replay string) {
	t.Helper()
	if e.spec.kind == sglang.kind {
		source := e.fetch(t, http.MethodGet, "/server_info", "").ok(t).body.Get("kv_events")
		host := "tcp://" + source.Get("endpoint_host").String() + ":"
		return host + source.Get("endpoint_port_base").String(), host + source.Get("replay_endpoint_port_base").String()
	}
	source := e.fetch(t, http.MethodGet, "/kv_event_sources", "").ok(t).body.Get("0")
	return source.Get("endpoint").String(), source.Get("replay_endpoint").String()
}

// newBatches returns the event batches that an idle engine has published since the last call.
func (e *engine) newBatches(t *testing.T) (batches [][]byte) {
	t.Helper()
	_, address := e.eventAddresses(t)
	if e.spec.kind == sglang.kind {
		// Its scheduler publishes after it has replied. The same loop answers
		// /server_info, so a whole turn of it lies between two such answers.
		e.eventAddresses(t)
	}
	cmd := exec.CommandContext(t.Context(), installed(t, "venv/bin/python"),
		"python/replay.py", address, strconv.FormatInt(e.batches, 10))
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("replay from %s at %q: %v\n%s", e.name, address, err, output)
	}
	for line := range strings.Lines(string(output)) {
		var sequence int64
		var payload []byte
		if _, err := fmt.Sscanf(line, "%d %x", &sequence, &payload); err != nil || sequence != e.batches {
			t.Fatalf("%s replayed %q, want batch %d", e.name, line, e.batches)
		}
		batches = append(batches, payload)
		e.batches++
	}
	return batches
}

// awaitEvents waits until the router has applied every batch that an idle engine has published.
// The counts agree after an engine restart too: its new ports give it a new feed in the router.
func (r *router) awaitEvents(t *testing.T, e *engine) {
	t.Helper()
	r.awaitEvery(t, 20*time.Millisecond, time.Minute, func() error {
		e.newBatches(t)
		if cache := r.status(t, e).Get("cache"); cache.Get("batches").Int() != e.batches {
			return fmt.Errorf("%s has published %d batches, and the router has %s", e.name, e.batches, cache.Raw)
		}
		return nil
	})
}

// awaitExact waits until each engine has passed attestation, and its events have arrived.
func (r *router) awaitExact(t *testing.T, engines ...*engine) {
	t.Helper()
	for _, e := range engines {
		r.awaitStatus(t, e, "cache.routing", "exact")
		r.awaitEvents(t, e)
	}
}
