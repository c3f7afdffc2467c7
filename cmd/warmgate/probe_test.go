package main

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// inNewFolder keeps the default output folder and ledger in one folder of the test's own, which holds these files.
func inNewFolder(t *testing.T, files map[string]string) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("XDG_STATE_HOME", dir)
	t.Setenv("WARMGATE_LEDGER", "")
	for name, text := range files {
		kit.Must(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func filesHere(t *testing.T) int {
	entries, err := os.ReadDir(".")
	kit.Must(t, err)
	return len(entries)
}

func probeExits(t *testing.T, want int, args string) (stdout, stderr string) {
	t.Helper()
	var out, errs kit.Buffer
	if code := run(t.Context(), strings.Fields("probe "+args), &out, &errs); code != want {
		t.Errorf("probe %s: exit %d, want %d\n%s%s", args, code, want, &out, &errs)
	}
	return out.String(), errs.String()
}

func TestBadProbeInputExitsTwoBeforeAnythingStarts(t *testing.T) {
	files := map[string]string{
		"plan.yaml": "engines: [vllm]\nprofiles:\n  - model: org/m\n    revison: abc\n",
		"bad.json":  "{\n\"passed\": true,\n\"replicas\": [}\n",
	}
	inNewFolder(t, files)
	engine := kit.NewMock(t, nil)
	for args, says := range map[string]string{
		"redy":                                    `unknown command "redy"`,
		"ready":                                   "no engines",
		"ready extra --sim":                       "extra",
		"ready --plan plan.yaml":                  `plan.yaml:4: unknown key "revison"`,
		"qualify --plan plan.yaml --dry-run":      `plan.yaml:4: unknown key "revison"`,
		"ready --plan absent.yaml":                "absent.yaml",
		"ready --sim --plan plan.yaml":            "--plan and --sim cannot go together",
		"ready --sim --backend URL":               "--sim and --backend",
		"ready --prefill URL":                     "decode",
		"ready --decode URL":                      "prefill",
		"ready --backend URL --replicas 2":        "only 1",
		"ready --backend URL --ready-timeout 30":  `--ready-timeout: "30" has no unit`,
		"ready --backend URL --backend-ca no.pem": "no.pem",
		"ready --sim --replicas -1":               "--replicas",
		"ready --sim --replicas 257 --dry-run":    "256",
		"ready --sim --out=":                      "--out",
		"ready --sim --out bad.json":              "--out",
		"qualify --sim --dry-run --json":          "--dry-run and --json",
		"qualify --sim --jobs -1":                 "--jobs",
		"qualify --sim --fresh --retry-failed":    "--fresh and --retry-failed",
		"qualify --backend URL --retry-failed":    "--retry-failed",
		"qualify --sim --routing prefix":          "one of rr, exact",
		"qualify --sim --baseline bad.json":       "bad.json:3: ",
		"report bad.json --html page.html":        "bad.json:3: ",
		"report .":                                "no result file",
		"verify absent":                           "absent",
	} {
		stdout, stderr := probeExits(t, 2, strings.ReplaceAll(args, "URL", engine.URL))
		if stdout != "" || !strings.Contains(stderr, says) {
			t.Errorf("probe %s: printed %q, and no %q in %q", args, stdout, says, stderr)
		}
	}
	kit.Equal(t, "files", filesHere(t), len(files))
	kit.Equal(t, "requests", len(engine.Received()), 0)
}

func TestADryRunPrintsCasesAndCreatesNothing(t *testing.T) {
	inNewFolder(t, map[string]string{"plan.yaml": "profiles: [{model: org/m}]\nengines: [vllm]\n"})
	for _, name := range []string{"ready", "qualify"} {
		for source, want := range map[string]string{"--plan plan.yaml": "vllm serve org/m", "--sim": "trtllm-pd-sim-model\n"} {
			if stdout, _ := probeExits(t, 0, name+" --dry-run "+source); !strings.Contains(stdout, want) {
				t.Errorf("%s %s: no %q in %q", name, source, want, stdout)
			}
		}
	}
	kit.Equal(t, "files", filesHere(t), 1)
}

func TestAProbesExitFollowsItsResultWhichIsAloneOnStdout(t *testing.T) {
	inNewFolder(t, map[string]string{"plan.yaml": "profiles: [{model: org/m}]\nengines: [{kind: vllm, program: [./absent]}]\ngpus: none\n"})
	broken := kit.Sim(t, sim.Config{})
	broken.SetFaults(sim.Faults{Status: 500})
	for code, c := range map[int]struct{ source, status string }{
		0: {"--backend " + kit.Sim(t, sim.Config{}).URL(), "PASS_READY_AND_GENERATING"},
		1: {"--backend " + broken.URL(), "FAIL_GENERATION"},
		3: {"--plan plan.yaml", "BLOCKED_IMAGE_STORAGE"},
	} {
		stdout, stderr := probeExits(t, code, "ready --json "+c.source)
		saved, err := os.ReadFile("warmgate-results/readiness.json")
		kit.Must(t, err)
		kit.Equal(t, "stdout", stdout, string(saved))
		kit.Equal(t, "status", gjson.Get(stdout, "status").Str, c.status)
		kit.Equal(t, "progress", strings.Contains(stderr, "waiting for") && strings.Contains(stderr, "Saved in warmgate-results"), true)
	}
}

func TestAnInterruptedProbeExitsThree(t *testing.T) {
	inNewFolder(t, nil)
	for _, name := range []string{"ready", "qualify"} {
		engine := kit.Sim(t, sim.Config{})
		engine.SetFaults(sim.Faults{StallHealth: true})
		ctx, interrupt := context.WithCancel(t.Context())
		var stdout, stderr kit.Buffer
		exited := make(chan int)
		go func() {
			exited <- run(ctx, []string{"probe", name, "--json", "--backend", engine.URL()}, &stdout, &stderr)
		}()
		kit.Eventually(t, "it waits", func() bool { return engine.Stats().Stalled > 0 })
		interrupt()
		kit.Equal(t, name+"'s exit", <-exited, 3)
		kit.Equal(t, name+" printed a result", gjson.Valid(stdout.String()), true)
	}
}

func TestReportRendersAResultAndNeverOverwritesIt(t *testing.T) {
	inNewFolder(t, nil)
	engine := kit.NewMock(t, nil)
	text, _ := probeExits(t, 1, "ready --out out --backend "+engine.URL)
	again, _ := probeExits(t, 0, "report out --html page.html --junit junit.xml")
	kit.Equal(t, "text", again, text)
	for rendered, saved := range map[string]string{"page.html": "out/readiness.html", "junit.xml": "out/readiness.junit.xml"} {
		got, _ := os.ReadFile(rendered)
		want, err := os.ReadFile(saved)
		kit.Must(t, err)
		kit.Equal(t, rendered, string(got), string(want))
	}
	probeExits(t, 0, "report out --html page.html")
	probeExits(t, 2, "report out --html absent/page.html")
	probeExits(t, 2, "report out/readiness.json --junit ./out/readiness.json")
	probeExits(t, 2, "report out --html out/readiness.json")
	stdout, _ := probeExits(t, 0, "report out/readiness.json --json")
	kit.Equal(t, "status", gjson.Get(stdout, "status").Str, "FAIL_GENERATION")
}
