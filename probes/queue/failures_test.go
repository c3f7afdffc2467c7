package queue

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/internal/ledger"
)

func (s testHost) change(id int64, change func(*Task)) {
	kit.Must(s.t, s.edit([]int64{id}, func(_ ledger.Tx, t *Task) error {
		change(t)
		return nil
	}))
}

func TestOneBadTaskHoldsUpNoOther(t *testing.T) {
	s := newTestHost(t, "vllm")
	plan := s.write("plan.yaml", "engines: [vllm]\ngpus: none\nprofiles: [{model: org/crowd, max-seqs: 100000}]")
	_, err := s.Add(t.Context(), AddOptions{Plan: plan, Defaults: map[string]string{"probe": "context"}})
	kit.Must(t, err)
	s.add([]string{s.model("killer", "a", "A"), s.model("astray", "a", "A"), s.model("模型", "a", "A")})
	s.change(2, func(t *Task) { t.Reason, t.Claims = runnerDied, suspectClaims })
	s.change(3, func(t *Task) { t.Folder = filepath.Join(plan, "unreachable") })
	if _, err := s.Run(t.Context(), RunOptions{}); err == nil || !strings.Contains(s.tasks()[0].Reason, "max-seqs") {
		t.Errorf("the error is %v, and the reason %q", err, s.tasks()[0].Reason)
	}
	kit.Equal(t, "tasks", s.summary(), "crowd waiting; killer "+passed+"; astray "+passed+"; 模型 "+passed)
	kit.Equal(t, "launches", s.launches(), "vllm:astray vllm:模型 vllm:killer")
}

func TestAHostWithoutTheProgramEndsNoTask(t *testing.T) {
	s := newTestHost(t)
	s.write("host.yaml", "gpus: none\nengines: [{kind: vllm, program: [./absent]}]")
	s.add([]string{s.model("m", "a", "A")})
	s.run(RunOptions{})
	kit.Equal(t, "tasks", s.summary(), "m waiting")

	kit.Must(t, os.Symlink("/bin/sh", filepath.Join(s.dir, "own")))
	s.write("host.yaml", "gpus: none\nengines: [{kind: vllm, program: [own], env: {PATH: "+s.dir+"}}]")
	s.run(RunOptions{})
	kit.Equal(t, "with a PATH of its own", s.summary(), "m done FAIL_OR_BLOCKED_LAUNCH")
}

func TestOnlyTheCatalogCancelsAnOpenTask(t *testing.T) {
	s := newTestHost(t, "vllm")
	s.add([]string{s.model("first", "mini_k3", "K3LM"), s.model("second", "mini_k3", "K3LM")})
	s.run(RunOptions{})
	kit.Equal(t, "without one", s.summary(), "first done "+unsupported+"; second waiting")
	s.block("cpu", "sglang", "model_type:mini_k3")
	s.run(RunOptions{Catalog: s.write("catalog.yaml", "gpus: {cpu: {frameworks: [vllm, sglang]}}")})
	kit.Equal(t, "with one", s.summary()+", "+s.launches(), "first done "+unsupported+"; second cancelled "+unsupported+", vllm:first")
}

func TestAFrameworkIsTheSameInAnyCase(t *testing.T) {
	s := newTestHost(t, "Vllm")
	s.add([]string{s.model("first", "mini_k3", "K3LM"), s.model("second", "mini_k3", "K3LM"), s.model("plain", "a", "A")}, "framework", "vLLM")
	catalog := s.write("catalog.yaml", "gpus: {cpu: {frameworks: {Text-Generation: [VLLM]}}}")
	s.run(RunOptions{Catalog: catalog, Limit: 1})
	c, err := s.Prune(t.Context(), PruneOptions{Catalog: catalog})
	kit.Must(t, err)
	kit.Equal(t, "tasks", s.summary(), "first done "+unsupported+"; second cancelled "+unsupported+"; plain waiting")
	kit.Equal(t, "the catalog applied", len(c.Catalog), 1)
}

func TestAnotherArchitecturesRefusalAddsNoBlock(t *testing.T) {
	s := newTestHost(t, "vllm")
	s.add([]string{s.model("m", "llava", "WrapperLM")})
	s.run(RunOptions{})
	kit.Equal(t, "task and blocks", s.summary()+s.signatures(), "m done "+unsupported)
}

// extend adds keys to the host's one engine.
func (s testHost) extend(keys string) {
	text, err := os.ReadFile(s.setup.Plan)
	kit.Must(s.t, err)
	s.write("host.yaml", strings.Replace(string(text), "{kind:", "{"+keys+", kind:", 1))
}

func TestABlockDoesNotOutliveTheEnginesSettings(t *testing.T) {
	s := newTestHost(t, "vllm")
	s.add([]string{s.model("first", "mini_k3", "K3LM"), s.model("second", "mini_k3", "K3LM")}, "framework", "vllm")
	s.run(RunOptions{Limit: 1})
	s.extend("env: {VLLM_PLUGINS: k3}")
	s.run(RunOptions{})
	kit.Equal(t, "launches", s.launches(), "vllm:first vllm:second")
}

func TestAnEngineWithItsOwnTokenMayTryAGatedModel(t *testing.T) {
	startHub(t)
	s := newTestHost(t, "vllm")
	s.extend("env: {HF_TOKEN: the-engines-own}")
	s.add([]string{"gated/model"})
	s.run(RunOptions{})
	kit.Equal(t, "tasks", s.summary(), "model "+passed)
}
