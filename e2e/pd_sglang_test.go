//go:build e2e && linux

package e2e

import (
	"flag"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/warmgate/warmgate/e2e/internal/network"
)

// sglangAs is SGLang with Mooncake over TCP, as prefill or decode. Its NIXL backend takes all KV for GPU memory.
func sglangAs(t *testing.T, role string) engineSpec {
	t.Helper()
	return sglang.
		withArgs("--disaggregation-mode", role, "--disaggregation-transfer-backend", "mooncake_tcp",
			"--disaggregation-bootstrap-port", freePort(t),
			"--disaggregation-decode-retraction-backup", "cpu_tensor"). // the default pins memory with CUDA
		withEnv("LD_LIBRARY_PATH=" + installed(t, "rdma/lib"))
}

func TestPrefillDecodeSGLang(t *testing.T) {
	// Mooncake listens on every interface, whatever it is told.
	if !inOwnNetwork(t) {
		return
	}
	buildWarmgate(t)
	engines := startEngines(t, sglangAs(t, "prefill"), sglangAs(t, "decode"), sglang)
	prefill, decoder := engines[0], engines[1]
	p := &pair{
		fleet:   &fleet{sdk: startSDK(t)},
		prefill: prefill, decoder: decoder,
		converged:  engines[2].endpoint, // neither role serves a plain request
		transfers:  func(t *testing.T) int64 { return prefill.metric(t, "sglang:kv_transfer_total_mb") },
		faults:     []string{"sglang:num_bootstrap_failed_reqs_total", "sglang:num_transfer_failed_reqs_total"},
		cacheUsage: "sglang:token_usage",
		blockSize:  16,
	}
	p.runCommonChecks(t)
	t.Run("two prompts", p.checkTwoPrompts)
	t.Run("three choices", p.checkChoicesRefused)
	t.Run("killed prefill", p.checkRefusedAlone)
}

func (p *pair) checkTwoPrompts(t *testing.T) {
	prompts := params{"prompt": []string{"The capital of France is", "One, two, three,"}}
	routed := p.fleet.ask(t, completions, false, prompts)
	direct := p.sdk.call(t, p.converged, completions.method, completions.request(false, prompts)).ok(t)
	have, want := routed.body.Get("choices.#.text"), direct.body.Get("choices.#.text")
	if have.Raw != want.Raw || len(want.Array()) != 2 {
		t.Errorf("handed off %s, converged %s", have.Raw, want.Raw)
	}
	p.checkNothingStranded(t)
}

// This SGLang refuses too, but in older ones the samples share a room, and hang.
func (p *pair) checkChoicesRefused(t *testing.T) {
	r := p.router.alice.postChat(t, chat.request(false, params{"n": 3}))
	if r.status != http.StatusBadRequest || r.body.Get("error.code").String() != "cannot_disaggregate" {
		t.Errorf("want the router's 400, have %d %s", r.status, r.body.Raw)
	}
	p.checkNothingStranded(t)
}

func (p *pair) checkRefusedAlone(t *testing.T) {
	p.prefill.kill()
	if r := p.router.alice.postChat(t, chat.request(false)); r.status < http.StatusInternalServerError {
		t.Errorf("before the router knows: want 5xx, have %d %s", r.status, r.body.Raw)
	}
	p.router.awaitState(t, p.prefill, "ejected")
	if r := p.router.alice.postChat(t, chat.request(false)); r.status != http.StatusServiceUnavailable {
		t.Errorf("want 503, have %d %s", r.status, r.body.Raw)
	}
}

// inOwnNetwork reports whether this process has a network with only loopback.
// If not, it runs the test again in a process that does.
func inOwnNetwork(t *testing.T) bool {
	t.Helper()
	if network.Isolated() {
		must(t, network.RaiseLoopback())
		return true
	}
	_, subtests, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^"+t.Name()+"$/"+subtests)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	if err := network.RunIsolated(cmd, syscall.SIGTERM); err != nil {
		t.Error(err)
	}
	return false
}
