//go:build e2e && linux

package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const convergedPass = "PASS_BOUNDED_TWO_WORKER_CV_AND_NEW_REQUEST_RECOVERY"

// cells are statuses by topology and routing, as in "pd exact".
type cells map[string]string

func TestProbeQualifyVLLM(t *testing.T) {
	const converged, split = "vllm-cv-" + model, "vllm-1p1d-" + model
	plan := vllmPlan(t)
	plan["topologies"] = []string{"converged", "1P1D"} // Each idle NIXL engine keeps a core busy.
	p := newProber(t, plan)

	killed := p.launch(t, "qualify")
	killed.await(t, probeLimit, func() error {
		workers := strings.Join(slices.Collect(maps.Values(p.launched(t))), " ")
		if !strings.Contains(workers, "-prefill-1") || !strings.Contains(workers, "-decode-1") {
			return fmt.Errorf("want a prefill and a decoder, have %q", workers)
		}
		return nil
	})
	killed.kill()
	orphans := p.launched(t)
	if len(orphans) < 2 {
		t.Fatalf("want both engines to outlive the probe, have %v", orphans)
	}
	before := gjson.Parse(textOfFile(t, filepath.Join(p.out, "qualification.json")))
	checkCells(t, before, cells{
		"converged rr": convergedPass, "converged exact": convergedPass, "pd rr": "BLOCKED_NOT_RUN", "pd exact": "BLOCKED_NOT_RUN",
	})

	resumed := p.launch(t, "qualify")
	resumed.await(t, probeLimit, func() error {
		for pid, worker := range p.launched(t) {
			if orphans[pid] == worker {
				return fmt.Errorf("process %d of %s is still an orphan", pid, worker)
			}
		}
		return nil
	})
	after := p.requireQualified(t, resumed, exitCouldNotTell, cells{
		"converged rr": convergedPass, "converged exact": convergedPass,
		"pd rr": "PASS_INDEPENDENT_1P1D_NATIVE_TRANSFER", "pd exact": "PARTIAL_SINGLE_PREFILL_EXACT_ENGAGEMENT",
	})
	if said := fmt.Sprintf("stopping what process %d left behind", killed.pid); !strings.Contains(textOfFile(t, resumed.logPath), said) {
		t.Errorf("%s does not say %q", resumed.logPath, said)
	}
	want := fmt.Sprintf(`[[%q,"pass"],[%q],[%q,"partial"]]`, converged, split, split+"-r2")
	if have := after.Get("attempts.#.[case,outcome]").Raw; have != want {
		t.Errorf("the attempts are %s, want %s", have, want)
	}
	for _, finished := range []string{"attempts.0|@ugly", `rows.#(topology=="converged")#|@ugly`} {
		if have, want := after.Get(finished).Raw, before.Get(finished).Raw; have != want || want == "" {
			t.Errorf("the finished case changed from %s to %s", want, have)
		}
	}
}

func TestProbeQualifySGLang(t *testing.T) {
	p := newProber(t, sglangPlan(t))
	p.requireQualified(t, p.launch(t, "qualify"), exitPass, cells{"converged rr": convergedPass, "converged exact": convergedPass})

	// The evidence has the settings that `probe ready` compares, which spares a launch.
	records := textOfFile(t, filepath.Join(p.out, "evidence", "qualify", "sglang-cv-"+model, "records.jsonl"))
	have := gjson.Get(records, "..#.record.fleet.workers|0.#.settings.[context_length,max_running_requests,page_size,tp_size,dtype]").Raw
	if want := fmt.Sprintf(`[[%d,4,16,1,"float32"],[%[1]d,4,16,1,"float32"]]`, cacheTokens); have != want {
		t.Errorf("the settings read back are %s, want %s", have, want)
	}
}

func TestProbeLlamaCpp(t *testing.T) {
	p := newProber(t, llamacppPlan(t))
	ready := p.launch(t, "ready").result(t, exitPass)
	logGates(t, "ready", ready)
	have := ready.Get("[status,replicas.#.config.[context_length,max_running_requests]]").Raw
	if want := fmt.Sprintf(`["PASS_READY_AND_GENERATING",[[%d,4],[%[1]d,4]]]`, cacheTokens); have != want {
		t.Errorf("have %s, want %s", have, want)
	}
	p.requireQualified(t, p.launch(t, "qualify"), exitCouldNotTell, cells{
		"converged rr": convergedPass, "converged exact": "BLOCKED_RULE_OR_ATTESTATION",
	})
}

// requireQualified waits for a run's result, and has `probe verify` reach the same one.
func (p *prober) requireQualified(t *testing.T, run *probeRun, exit int, want cells) gjson.Result {
	t.Helper()
	q := run.result(t, exit)
	for _, row := range q.Get("rows").Array() {
		logGates(t, cellOf(row), row)
	}
	checkCells(t, q, want)
	verified := p.start(t, "verify", p.out).result(t, exit)
	checkCells(t, verified, want)
	for _, row := range verified.Get("rows").Array() {
		if !row.Get("independentReview").Bool() || row.Get("simulated").Bool() {
			t.Errorf("want a real and reviewed row, have %s", row.Raw)
		}
	}
	return q
}

func checkCells(t *testing.T, qualification gjson.Result, want cells) {
	t.Helper()
	have := cells{}
	for _, row := range qualification.Get("rows").Array() {
		have[cellOf(row)] = row.Get("status").String()
	}
	if !maps.Equal(have, want) {
		t.Errorf("have %v, want %v; the reasons are %s", have, want, qualification.Get("rows.#.reason"))
	}
}

func cellOf(row gjson.Result) string {
	return row.Get("topology").String() + " " + row.Get("routing").String()
}

func logGates(t *testing.T, name string, graded gjson.Result) {
	t.Helper()
	for _, gate := range graded.Get("gates").Array() {
		t.Logf("%s: %s: %s: %s", name, gate.Get("name"), gate.Get("verdict"), gate.Get("detail"))
	}
}
