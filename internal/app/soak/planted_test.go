package soak_test

import (
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestPlantedFaultsAreFound(t *testing.T) {
	w := startWorld(t, 1, "vllm")
	w.waitWhole()
	found := func(problems []string, wanted ...string) {
		t.Helper()
		for _, text := range wanted {
			if !slices.ContainsFunc(problems, func(p string) bool { return strings.Contains(p, text) }) {
				t.Errorf("no %q among %.2000q", text, problems)
			}
		}
	}
	r := w.routers[0]
	ask := func(c *client) result { return c.send(request{turn: c.usual[0][0], router: r, stream: true}) }

	before := w.usageOnceBackTo(usage{}, 0)
	var leaked [][]admin.Replica
	for range 5000 {
		leaked = append(leaked, r.Status().Replicas)
	}
	var left []kit.RawConn
	for range 200 {
		left = append(left, r.Raw("POST"))
	}
	r.WaitMetric(float64(len(left)), "warmgate_client_connections")
	found(w.usageOnceBackTo(before, 0).leaksSince(before), "goroutines grew", "descriptors grew", "the heap grew")
	runtime.KeepAlive(leaked)
	for _, conn := range left {
		kit.Must(t, conn.Close())
	}

	kit.Equal(t, "a sound engine's answer", ask(w.clients[0]).outcome, completed)
	for _, e := range w.fleets[0].engines {
		e.sim().SetFaults(sim.Faults{CrossTalk: true})
	}
	for _, c := range w.clients[:clientsPerFleet] { // More than there are engines, so two share one.
		ask(c)
	}
	found(w.ledger.problems(), "not its own")

	w.waitIdle()
	w.ledger.found = nil
	w.ledger.requests["lost"] = entry{outcome: completed, status: http.StatusOK}
	kit.Must(t, os.WriteFile(w.routers[1].config.AccessLog, []byte(`{"client_id":"stranger","status":200}`+"\n"), 0o600))
	w.audit()
	found(w.ledger.problems(), "lost completed with status 200, and was never logged", "never sent", "counted 0, logged 1", "more heads")
}

func TestJudge(t *testing.T) {
	const one, two = `data: {"choices":[{"text":"one"}]}` + "\n\n", `data: {"choices":[{"text":" two"}]}` + "\n\n"
	const done, failure = "data: [DONE]\n\n", `data: {"error":{}}` + "\n\n"
	for name, c := range map[string]struct {
		status int
		body   string
		err    error
		want   outcome
	}{
		"whole":                  {200, one + two + done, nil, completed},
		"cut":                    {200, one, io.ErrUnexpectedEOF, failed},
		"error event":            {200, one + failure + done, nil, failed},
		"error status":           {503, "{}", nil, failed},
		"left":                   {200, one, errLeft, aborted},
		"short, and looks whole": {200, one + done, nil, wrong},
		"no last event":          {200, one + two, nil, wrong},
		"repeated":               {200, one + one + two + done, nil, wrong},
		"garbled":                {200, one + "data: {\n\n" + two + done, nil, wrong},
		"another's, then cut":    {200, two, io.ErrUnexpectedEOF, wrong},
		"hung":                   {200, one, os.ErrDeadlineExceeded, wrong},
		"refused":                {401, "{}", nil, wrong},
	} {
		r := request{api: completionsAPI, answer: "one two", stream: true}
		kit.Equal(t, name, judge(r, c.status, c.body, c.err).outcome, c.want)
	}
}
