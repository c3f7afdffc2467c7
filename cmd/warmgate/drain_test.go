package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestDrainCountsItsMovesAndExplainShowsThem(t *testing.T) {
	slow := kit.Sim(t, sim.Config{DecodeStep: 50 * time.Millisecond})
	router := kit.StartReady(t, kit.Config(t, slow.URL(), kit.Sim(t, sim.Config{}).URL()))
	t.Setenv("WARMGATE_ADMIN", router.AdminAddr())
	t.Setenv("WARMGATE_ADMIN_TOKEN", kit.AdminToken)
	says := func(command, want string) {
		t.Helper()
		if code, output := warmgate(t, strings.Fields(command)...); code != 0 || !regexp.MustCompile(want).MatchString(output) {
			t.Errorf("warmgate %s: exit %d, and no %q in:\n%s", command, code, want, output)
		}
	}
	says("drain b", "^b is draining, with 0 in flight\n$")
	slow.SetFaults(sim.Faults{Stall: true})
	stream := router.Go(t.Context(), kit.ChatPath, strings.Replace(kit.ChatStream, ":8", ":2000", 1), "X-Request-Id: mine")
	whole := router.Go(t.Context(), kit.ChatPath, kit.Chat)
	router.WaitMetric(2, "warmgate_in_flight_requests")
	says("drain b --undo", "^b is ready")
	says("drain a --move", "^a is draining, with 2 in flight; its answers move elsewhere\n$")
	slow.SetFaults(sim.Faults{})
	says("drain a --wait", "a is drained; 1 moved, 1 finished in place\n")
	(<-stream).OK(t)
	(<-whole).OK(t)
	says("status", `drained by an operator; its answers move elsewhere \(1 moved, 1 finished in place\)`)
	says("explain mine", `At [\d.]+ ms: moved from a to b, after a gap of [\d.]+ ms; cause: drain\n`)
	says("drain a --undo --json", `"moving":false,"moved":0,"finished_in_place":0`)
}
