package maxcontext

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/result"
)

func planSetup(t *testing.T, text string) probes.Setup {
	setup := newSetup(t)
	self, err := os.Executable()
	kit.Must(t, err)
	command := fmt.Sprintf(`[%q, engine, "--port={port}", "--length={context-length}", "--util={memory-utilization}", "--users={max-seqs}"]`, self)
	setup.Plan = filepath.Join(filepath.Dir(setup.Out), "plan.yaml")
	kit.Must(t, os.WriteFile(setup.Plan, []byte("gpus: none\n"+strings.ReplaceAll(text, "COMMAND", command)), 0o600))
	return setup
}

func TestALaunchThatIsTooLongIsCutToTheSuggestion(t *testing.T) {
	setup := planSetup(t, "profiles: [{model: org/m, revision: abc}]\nengines: [{kind: vllm, command: COMMAND}]\ncontext: {max-seqs: [4, 1]}")
	// Clean-up must spare a process of the same name.
	bystander := exec.Command(os.Args[0], "engine", "--port=0", "--util=1", "--length=512")
	kit.Must(t, bystander.Start())
	defer func() {
		ended, _ := syscall.Wait4(bystander.Process.Pid, nil, syscall.WNOHANG, nil)
		kit.Equal(t, "the bystander that ended", ended, 0)
		if ended == 0 {
			kit.Must(t, bystander.Process.Kill())
			_ = bystander.Wait()
		}
	}()

	rows := run(t, setup)
	found(t, rows[0], 3136, 3136)
	found(t, rows[1], 3136, 784)
	kit.Equal(t, "launches", launches(rows[0]), "0.98/0 context_too_long, 0.98/3136")
	kit.Equal(t, "launches of the next row", launches(rows[1]), "0.98/3136")
	for _, row := range rows {
		kit.Equal(t, "row", fmt.Sprintln(row.Model, row.Utilization, row.ModelLimit, row.ConfiguredLen, row.RealCapacity, row.LimitedBy), "org/m 0.98 4096 3136 3136 context_too_long\n")
		kit.Equal(t, "versions", row.Subject.Revision+" "+row.Subject.EngineVersion, "abc 0.0.0+warmgate.simulated")
	}
	log, err := os.ReadFile(filepath.Join(setup.Out, "evidence", "context", rows[0].Case, "launch-1", "a.log"))
	kit.Must(t, err)
	kit.Equal(t, "the failed launch's log is kept", strings.Contains(string(log), "estimated maximum model length is 3136"), true)
}

func TestACrashUnderARequestLowersTheUtilization(t *testing.T) {
	rows := run(t, planSetup(t, "profiles: [{model: m, context-length: 3000}]\nengines: [{kind: vllm, command: COMMAND, args: [--fragile]}]"), 1)
	found(t, rows[0], 3000, 3000)
	kit.Equal(t, "launches", launches(rows[0]), "0.98/3000 died_under_request, 0.95/3000")
	kit.Equal(t, "row", rows[0].Utilization+" "+rows[0].LimitedBy, "0.95 configured_len")
}

func TestWhatNoLengthCuresCostsOneLaunch(t *testing.T) {
	rows := run(t, planSetup(t, "profiles: [{model: m}, {model: later, deferred: no access}]\nengines: [{kind: vllm, program: [./absent]}]"), 1, 4)
	var got []string
	for _, row := range rows {
		got = append(got, fmt.Sprint(row.Status, " ", row.Cause, " ", len(row.Launches), " ", row.Error != "" && row.NextStep != ""))
	}
	kit.Equal(t, "rows", strings.Join(got, ", "), "blocked missing_program 1 true, blocked missing_program 0 true, deferred  0 true, deferred  0 true")
}

func TestDryRunStartsAtTheLocalModelsLimit(t *testing.T) {
	setup := planSetup(t, "profiles: [{model: ., id: m}]\n"+`engines: [{kind: vllm, command: [serve, "{port}", "{context-length}"]}]`)
	config := `{"max_position_embeddings": 8, "text_config": {"max_position_embeddings": 40960}}`
	kit.Must(t, os.WriteFile(filepath.Join(filepath.Dir(setup.Plan), "config.json"), []byte(config), 0o600))
	var out strings.Builder
	setup.DryRun = &out
	found, err := Run(t.Context(), setup, Options{})
	kit.Must(t, err)
	if text := out.String(); found != nil || strings.Count(text, "serve {port} 40960\n") != 4 || strings.Contains(text, "backs off") {
		t.Errorf("got %v and:\n%s", found, text)
	}
}

// cancelAt ends a run when its progress says that.
type cancelAt struct {
	io.Writer
	text   string
	cancel func()
}

func (c cancelAt) Write(line []byte) (int, error) {
	if strings.Contains(string(line), c.text) {
		c.cancel()
	}
	return c.Writer.Write(line)
}

func TestAnInterruptedSweepKeepsItsLengthsAndResumes(t *testing.T) {
	setup := newSetup(t)
	setup.Sim = true
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	first := setup
	first.Progress = cancelAt{io.Discard, "from each of 4 users", cancel}
	_, err := Run(ctx, first, Options{MaxSeqs: []int{1, 4}})
	kit.Must(t, err)
	saved, err := result.ReadAll(setup.Out)
	kit.Must(t, err)
	var got []string
	for _, row := range saved[0].(*result.Context).Rows {
		got = append(got, fmt.Sprint(row.Status, " ", row.MaxContext, " ", row.Cause))
	}
	kit.Equal(t, "rows", strings.Join(got, ", "), "success 6272 , partial 6272 interrupted, blocked 0 interrupted, blocked 0 interrupted")

	rows := run(t, setup, 1, 4)
	kit.Equal(t, "attempts", rows[0].Case+" "+rows[1].Case, "vllm-cv1-sim-model-tp1-seqs1 vllm-cv1-sim-model-tp1-seqs4-r2")
	kit.Equal(t, "launches after a kept row", launches(rows[1]), "0.98/6272")
	kit.Equal(t, "launches on two GPUs", launches(rows[2])+"; "+launches(rows[3]), "0.98/0 out_of_memory, 0.95/0; 0.95/0")
	found(t, rows[1], 6272, 1568)
	found(t, rows[3], 8192, 3040)
	kit.Equal(t, "limit", rows[3].LimitedBy, "model_limit")
}
