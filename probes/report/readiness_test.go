package report

import (
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/result"
)

func fleet(size int, generation ...result.Gate) *result.Readiness {
	r := &result.Readiness{Passed: true}
	for i := range size {
		r.Replicas = append(r.Replicas, result.Replica{Replica: i, ReadySeconds: new(float64(i + 1)), Config: map[string]any{"tp_size": 1}, Generation: generation})
	}
	return r
}

func TestReadyIsNotWorking(t *testing.T) {
	r := fleet(2)
	for _, write := range formats {
		says(t, render(t, write, r), "2 of 2 replicas ready", "No generation was tried", "Distinct GPUs: unknown")
	}
	kit.Equal(t, "tests", parseJUnit(t, r), junitFile{3, 0, 3})
	kit.Equal(t, "lanes with no start", strings.Count(render(t, page, r), `<line class="unknown"`), 2)
}

func TestOddReplicaIsNamedAmongMany(t *testing.T) {
	r := fleet(200, result.Gate{Name: "json", Verdict: result.Passed})
	says(t, render(t, Text, r), "Readiness: PASS. 200 of 200 replicas ready, 200 generating.", "tp_size 1 on all")

	r.Replicas[7].Config["tp_size"] = 2
	r.Replicas[8].ReadySeconds, r.Replicas[8].Generation, r.Replicas[8].Error = nil, nil, "connection refused"
	r.Replicas[9].Generation = []result.Gate{{Name: "sse", Verdict: result.Failed, Detail: "no [DONE]"}}
	says(t, render(t, Text, r), "Readiness: FAIL. 199 of 200 replicas ready, 198 generating.", "do not bear out",
		"tp_size 2 on replica 7; 1 on 199 replicas", "Never ready (1) Why: connection refused", "sse: fail: no [DONE]")
	kit.Equal(t, "tests", parseJUnit(t, r), junitFile{201, 3, 0})
	kit.Equal(t, "ready marks", strings.Count(render(t, page, r), "<circle"), 199)
}

func TestDifferenceFromThePlan(t *testing.T) {
	says(t, render(t, Text, fixtures(t)[1]), "sglang-cv/context_length 8192 262144 on gpu1:8000")
}
