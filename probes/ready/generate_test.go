package ready

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/result"
)

func withRoles(setup probes.Setup, roles ...config.Role) probes.Setup {
	for i, role := range roles {
		setup.Config.Backends[i].Role = role
	}
	return setup
}

// working names the replicas, and the forms in which they answered.
func working(r *result.Readiness) string {
	var all []string
	for _, replica := range r.Replicas {
		for _, gate := range replica.Generation {
			if gate.Verdict == result.Passed {
				all = append(all, replica.Name+":"+gate.Name)
			}
		}
	}
	return strings.Join(all, " ")
}

func TestEverySimulatedDeploymentPasses(t *testing.T) {
	setup := attached(t)
	setup.Sim = true
	r := probe(t, setup, Options{}, passed)
	kit.Equal(t, "gates, replicas, answers, simulated", fmt.Sprint(len(r.Gates), len(r.Replicas), len(strings.Fields(working(r))), r.Simulated), "18 15 30 true")
}

func TestHealthyIsNotGenerating(t *testing.T) {
	for faults, want := range map[sim.Faults]string{
		{Status: 500}: "a:JSON a:SSE", {Reset: true}: "a:JSON a:SSE", {CutAfter: 2}: "a:JSON a:SSE b:JSON", {ErrorAfter: 2}: "a:JSON a:SSE b:JSON",
	} {
		broken := kit.Sim(t, sim.Config{})
		broken.SetFaults(faults)
		r := probe(t, attached(t, simURL(t, sim.Config{}), broken.URL()), Options{}, "FAIL_GENERATION")
		kit.Equal(t, "answers", working(r), want)
		mentions(t, r.Gates[1].Detail, "1 of 2", "; b, in ")
	}
}

func TestAnEngineThatIgnoresStreamFailsSSE(t *testing.T) {
	engine := kit.NewMock(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"Paris"},"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":2}}`)
	})
	kit.Equal(t, "answers", working(probe(t, attached(t, engine.URL), Options{}, "FAIL_GENERATION")), "a:JSON")
}

func TestPrefillsAndDecodersAnswerInPairs(t *testing.T) {
	for _, kind := range []string{"vllm", "sglang", "trtllm"} {
		prefill, decode := sim.Config{Engine: kind, Role: "prefill"}, sim.Config{Engine: kind, Role: "decode"}
		second := kit.Sim(t, prefill)
		setup := withRoles(attached(t, simURL(t, prefill), second.URL(), simURL(t, decode)), config.Prefill, config.Prefill, config.Decode)
		mentions(t, probe(t, setup, Options{}, passed).Replicas[1].Generation[0].Detail, "with c, ")
		kit.Equal(t, kind+": transfers from the second prefill", second.Stats().Transfers, 2)
		second.SetFaults(sim.Faults{FailTransfer: true})
		kit.Equal(t, kind, working(probe(t, setup, Options{}, "FAIL_GENERATION")), "a:JSON a:SSE c:JSON c:SSE")
	}
}

func TestTheKeyReachesNoResult(t *testing.T) {
	const key = "hunter2-and-more"
	engine := kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/server_info" {
			_, _ = io.WriteString(w, `{"api_key":"`+key+`","admin_api_key":"hunter2-admin","tp_size":2}`)
		} else if r.Header.Get("Content-Type") != "" {
			// An excerpt ends in the middle of the second.
			http.Error(w, fmt.Sprintf("%-190s%[1]s", key), http.StatusBadRequest)
		}
	})
	var progress kit.Buffer
	setup := attached(t, engine.URL+",engine=sglang")
	setup.Config.BackendKey, setup.Progress = key, &progress
	r := probe(t, setup, Options{}, "FAIL_GENERATION")
	kit.Equal(t, "settings", fmt.Sprint(r.Replicas[0].Config), "map[tp_size:2]")
	mentions(t, r.Gates[1].Detail, "[hidden]")
	for _, suffix := range []string{"json", "html", "junit.xml"} {
		content, err := os.ReadFile(filepath.Join(setup.Out, "readiness."+suffix))
		kit.Must(t, err)
		kit.Equal(t, "some of the key is in "+suffix, strings.Contains(string(content)+progress.String(), "hunter2"), false)
	}
}
