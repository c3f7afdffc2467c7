//go:build e2e && linux

package e2e

import (
	"net/http"
	"strings"
	"testing"
)

// checkNotForwarded takes routes as "METHOD /path". Each must work on the engine
// itself, or a 404 from the router would prove nothing.
func (f *fleet) checkNotForwarded(t *testing.T, routes ...string) {
	for _, route := range routes {
		method, path, _ := strings.Cut(route, " ")
		f.engines[0].fetch(t, method, path, "").ok(t)
		if r := f.router.alice.fetch(t, method, path, ""); r.status != http.StatusNotFound || r.replica != "" {
			t.Errorf("%s: status %d from replica %q, want the router's own 404", route, r.status, r.replica)
		}
	}
}

// Each field here has an effect on a direct call that must be absent through the router.
func (f *fleet) checkRouterOnlyFields(t *testing.T) {
	const chosen = "chosen-by-the-client"
	namesReply := func(r reply) bool { return strings.Contains(r.body.Get("id").String(), chosen) }
	refused := func(r reply) bool { return r.err != "" }
	for _, c := range []struct {
		name    string
		api     api
		change  params
		reached func(reply) bool
	}{
		{"response id", responses, params{"extra_body": params{"request_id": chosen}}, namesReply},
		{"request id header", chat, params{"extra_headers": params{"X-Request-Id": chosen}}, namesReply},
		{"rank header", chat, params{"extra_headers": params{"X-data-parallel-rank": "7"}}, refused},
		{"handoff", chat, params{"extra_body": params{"kv_transfer_params": 1}}, refused},
		{"encoder handoff", chat, params{"extra_body": params{"ec_transfer_params": 1}}, refused},
		{"cache report", chat, params{"extra_body": params{"vllm_xargs": params{"kv_cache_report_mode": params{}}}}, refused},
	} {
		t.Run(c.name, func(t *testing.T) {
			direct := f.sdk.call(t, f.engines[0].endpoint, c.api.method, c.api.request(false, c.change))
			if !c.reached(direct) {
				t.Fatalf("no effect even on a direct call: %s", direct.body.Raw)
			}
			if routed := f.ask(t, c.api, false, c.change); c.reached(routed) {
				t.Errorf("reached the engine: %s", routed.body.Raw)
			}
		})
	}
}
