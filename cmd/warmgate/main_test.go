package main

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// asProgram makes the test binary act as warmgate, so that signals and exit codes are the real ones.
const asProgram = "RUN_AS_WARMGATE"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(runWithOwnState(m))
}

// runWithOwnState keeps the commands that the tests run out of the user's state folder.
func runWithOwnState(m *testing.M) int {
	dir, err := os.MkdirTemp("", "warmgate-state")
	cobra.CheckErr(err)
	defer os.RemoveAll(dir)
	cobra.CheckErr(os.Setenv("XDG_STATE_HOME", dir))
	return m.Run()
}

func warmgate(t *testing.T, args ...string) (code int, output string) {
	t.Helper()
	var out kit.Buffer
	return run(t.Context(), args, &out, &out), out.String()
}

func TestExitCodesAndMessages(t *testing.T) {
	taken := kit.NewMock(t, nil).Listener.Addr().String()
	for _, c := range []struct {
		args string
		code int
		says string
	}{
		{"--version", 0, "warmgate version"},
		{"completion bash", 0, "complete"},
		{"__complete serve --routing=", 0, "least-load"},
		{"srve", 2, "serve"},
		{"serve --nope", 2, "unknown flag"},
		{"serve", 2, "backend"},
		{"serve --backend " + taken + " --routing least-lod", 2, `"least-load"`},
		{"serve --backend " + taken + " --listen " + taken, 1, "address already in use"},
		{"sim --engine vlm", 2, "vllm"},
		{"demo --listen 8080", 2, "--listen: 8080 has no host; write 127.0.0.1:8080"},
		{"drain", 2, "drain needs NAME"},
		{"drain a b", 2, "takes one NAME"},
		{"__complete probe load --routing=", 0, "least-load"},
		{"drain a --wait --undo", 2, "cannot go together"},
		{"drain a --move --undo", 2, "cannot go together"},
		{"status --admin ftp://x", 2, "admin address"},
		{"status --admin " + kit.UnusedAddr(t), 1, "no router answers"},
		{"demo --once --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0", 0, "up to 5m"},
		{"explain", 2, "needs REQUEST_ID"},
		{"serve --backend " + taken + ",events=5557", 2, "tcp://gpu1:5557"},
	} {
		if code, output := warmgate(t, strings.Fields(c.args)...); code != c.code || !strings.Contains(output, c.says) {
			t.Errorf("warmgate %s: exit %d, want %d and %q in:\n%s", c.args, code, c.code, c.says, output)
		}
	}
}

func TestStatusAndDrain(t *testing.T) {
	engine := kit.Sim(t, sim.Config{Models: []string{sim.DefaultModel, "evil\x1b[2J"}})
	router := kit.StartReady(t, kit.Config(t, engine.URL()))
	t.Setenv("WARMGATE_ADMIN", router.AdminAddr())
	_, table := warmgate(t, "status")
	if !strings.Contains(table, "1 of 1 replicas ready") || !strings.Contains(table, "vllm (simulated)") || strings.Contains(table, "\x1b") {
		t.Errorf("status printed %q", table)
	}
	t.Setenv("WARMGATE_ADMIN_TOKEN", "wrong")
	code, _ := warmgate(t, "drain", "a")
	kit.Equal(t, "exit with a wrong token", code, 1)

	t.Setenv("WARMGATE_ADMIN_TOKEN", kit.AdminToken)
	engine.SetFaults(sim.Faults{Stall: true})
	request := router.Go(t.Context(), kit.ChatPath, kit.Chat)
	router.WaitMetric(1, "warmgate_in_flight_requests")
	var out, progress kit.Buffer
	exited := make(chan int)
	go func() { exited <- run(t.Context(), []string{"drain", "a", "--wait", "--json"}, &out, &progress) }()
	kit.Eventually(t, "it waits", func() bool { return progress.String() == "a is draining, with 1 in flight\n" })
	engine.SetFaults(sim.Faults{})
	(<-request).OK(t)
	kit.Equal(t, "exit", <-exited, 0)
	kit.Equal(t, "the replica", gjson.Get(out.String(), "[name,state,in_flight]").Raw, `["a","draining",0]`)

	_, undone := warmgate(t, "drain", "a", "--undo", "--json")
	kit.Equal(t, "no verdict without --wait", gjson.Get(undone, "[state,drained,doubts]").Raw, `["ready"]`)
	_, line := warmgate(t, "status", "--json")
	kit.Equal(t, "state", gjson.Get(line, "replicas.0.state").Str, "ready")
}

func TestStatusNamesTheFailingStepAndExplainTheWinner(t *testing.T) {
	router := kit.StartReady(t, kit.ExactConfig(t, kit.Sim(t, sim.Config{}).URL(), kit.Sim(t, sim.Config{}).URL()))
	t.Setenv("WARMGATE_ADMIN", router.AdminAddr())
	kit.Eventually(t, "status gives the fix, once", func() bool {
		_, status := warmgate(t, "status")
		return strings.Contains(status, "a, b: routed by prefix\n  Step events: it announces no KV events\n  To fix: start it with VLLM_HOST_IP=ADDRESS and --kv-events-config")
	})
	reply := router.Post(kit.ChatPath, kit.Chat, "X-Request-Id: my/id").OK(t)
	if _, text := warmgate(t, "explain", "my/id"); !strings.Contains(text, "to "+reply.Replica()+", by prefix") || !strings.Contains(text, "prefix (events)") {
		t.Errorf("explain printed:\n%s", text)
	}
	code, _ := warmgate(t, "explain", "unknown")
	kit.Equal(t, "exit for an unknown id", code, 1)
}
