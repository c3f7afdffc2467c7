package queue

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/ready"
)

const (
	passed      = "done PASS_READY_AND_GENERATING"
	unsupported = "BLOCKED_UNSUPPORTED_ARCHITECTURE"
)

func TestOnlyAnUnsupportedArchitectureAddsABlock(t *testing.T) {
	s := newTestHost(t, "vllm")
	s.add([]string{
		s.model("new-class", "llama", "InventedLM"), s.model("sibling", "llama", "InventedLM"), s.model("plain", "llama", "LlamaLM"),
		s.model("new-type", "mini_k3", "K3LM"), s.model("cousin", "mini_k3", "OtherLM"),
		s.model("huge", "big", "HugeLM"), s.model("huge-too", "big", "HugeLM"),
	}, "framework", "vllm")
	s.run(RunOptions{})
	kit.Equal(t, "blocks", s.signatures(), "vllm architectures:InventedLM; vllm model_type:mini_k3")
	kit.Equal(t, "launches", s.launches(), "vllm:new-class vllm:plain vllm:new-type vllm:huge vllm:huge-too")
	kit.Equal(t, "tasks", s.summary(), strings.Join([]string{
		"new-class done " + unsupported, "sibling cancelled " + unsupported, "plain " + passed, "new-type done " + unsupported, "cousin cancelled " + unsupported,
		"huge done BLOCKED_OUT_OF_MEMORY", "huge-too done BLOCKED_OUT_OF_MEMORY",
	}, "; "))
	if reason := s.tasks()[1].Reason; !strings.Contains(reason, "new-class failed with") || !strings.Contains(reason, "['InventedLM']") {
		t.Errorf("no evidence in %q", reason)
	}
}

func TestAPlanDrivenProbeConsultsBlocksAndLiftsThem(t *testing.T) {
	for name, lift := range map[string]func(s testHost, probe func(image string, ignore bool) string){
		"a later success": func(s testHost, probe func(string, bool) string) {
			s.write("fixed", "")
			kit.Equal(t, "in spite of the block", probe("v1", true), "PASS_READY_AND_GENERATING")
		},
		"a new image": func(s testHost, probe func(string, bool) string) {
			s.write("fixed", "")
			kit.Equal(t, "on another build", probe("v2", false), "PASS_READY_AND_GENERATING")
		},
		"a new version": func(s testHost, _ func(string, bool) string) {
			_, err := ledger.Read(s.ledger, func(tx ledger.Tx) (string, error) { return tx.SwapVersion("cpu", "vllm", "0.1") })
			kit.Must(t, err)
			s.add([]string{s.model("plain", "llama", "LlamaLM")})
			s.run(RunOptions{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestHost(t, "vllm")
			probe := func(image string, ignore bool) string {
				setup := s.setup
				setup.IgnoreBlocks = ignore
				setup.Plan = s.write("plan.yaml", engines(t, image, "vllm")+"topologies: [1]\nprofiles: [{model: "+s.model("m", "mini_k3", "K3LM")+"}]")
				r, err := ready.Run(t.Context(), setup, ready.Options{})
				kit.Must(t, err)
				return r.Status
			}
			kit.Equal(t, "twice", probe("v1", false)+" "+probe("v1", false), unsupported+" "+unsupported)
			kit.Equal(t, "launches", s.launches(), "vllm:m")
			lift(s, probe)
			kit.Equal(t, "blocks", s.signatures(), "")
		})
	}
}

func TestAnOpenTaskGoesOnToTheNextFramework(t *testing.T) {
	s := newTestHost(t, "vllm", "newer")
	s.add([]string{s.model("first", "mini_k3", "K3LM"), s.model("second", "mini_k3", "K3LM")})
	s.run(RunOptions{})
	kit.Equal(t, "launches", s.launches(), "vllm:first newer:first newer:second")
	kit.Equal(t, "tasks", s.summary(), "first "+passed+"; second "+passed)
}

func TestWhatThisHostCannotServeWaits(t *testing.T) {
	s := newTestHost(t, "vllm")
	s.add([]string{"model,gpu-type,framework", s.model("gpu", "a", "A") + ",h100", s.model("engine", "a", "A") + ",,sglang", s.model("open", "mini_k3", "K3LM")})
	s.run(RunOptions{Catalog: s.write("catalog.yaml", "gpus: {cpu: {frameworks: [vllm, sglang]}}")})
	kit.Equal(t, "tasks", s.summary(), "gpu waiting; engine waiting; open waiting")
}

func TestGatedAndDeferredTasksAreNotLaunched(t *testing.T) {
	startHub(t)
	s := newTestHost(t, "vllm")
	s.add([]string{"gated/model", "llama/later"})
	kit.Must(t, s.Defer("rate limit", 2))
	s.run(RunOptions{})
	kit.Equal(t, "tasks", s.summary(), "model done BLOCKED_MODEL_ACCESS; later deferred DEFERRED_USER")
	kit.Must(t, s.Defer("asked for access", 1))
	kit.Equal(t, "the observed status, beside the user's reason", fmt.Sprint(s.tasks()[0].HTTPStatus, " ", s.tasks()[0].Reason), "403 put off by the user: asked for access")

	kit.Equal(t, "added again", len(s.add([]string{"llama/later"}).Known), 1)
	s.run(RunOptions{})
	kit.Equal(t, "launches", s.launches(), "")
	kit.Must(t, s.Retry(t.Context(), 2))
	s.run(RunOptions{})
	kit.Equal(t, "launches once asked", s.launches(), "vllm:later")
}

func TestAPlansTasksRunOnItsOwnEngines(t *testing.T) {
	s := newTestHost(t)
	s.setup.Plan = ""
	path := s.write("plan.yaml", engines(t, "v1", "own")+"topologies: [1]\nprofiles: [{model: "+s.model("m", "a", "A")+"}, {model: org/later, deferred: no access}]")
	_, err := s.Add(t.Context(), AddOptions{Plan: path, Defaults: map[string]string{"probe": "ready"}})
	kit.Must(t, err)
	s.run(RunOptions{})
	kit.Equal(t, "tasks", s.summary(), "m "+passed+"; later deferred DEFERRED_USER")
}

// Two runners at a time share the queue, and each is killed after a random number of its own lines of progress.
func TestKilledRunnersLoseNoTaskAndFinishNoneTwice(t *testing.T) {
	const tasks = 8
	s := newTestHost(t, "vllm")
	var rows []string
	for i := range tasks {
		rows = append(rows, s.model(fmt.Sprint("m", i), "a", "A"))
	}
	s.add(rows)
	var mu sync.Mutex
	finishes := map[string]int{}
	runner := func(lines int) {
		cmd := exec.Command(os.Args[0], "runner", s.dir)
		out, err := cmd.StdoutPipe()
		kit.Must(t, err)
		kit.Must(t, cmd.Start())
		for progress := bufio.NewScanner(out); progress.Scan(); lines-- {
			if _, line, _ := strings.Cut(progress.Text(), "] "); strings.HasPrefix(line, "task") && strings.Contains(line, ": PASS") {
				mu.Lock()
				finishes[line]++
				mu.Unlock()
			}
			if lines == 0 {
				_ = cmd.Process.Kill() // It may have ended by itself.
			}
		}
		_ = cmd.Wait()
	}
	var running sync.WaitGroup
	for seed := range uint64(2) {
		running.Go(func() {
			for random, n := rand.New(rand.NewPCG(seed, 7)), 0; n < 6; n++ {
				runner(random.IntN(10))
			}
		})
	}
	running.Wait()
	runner(-1)

	claims := 0
	for _, task := range s.tasks() {
		kit.Equal(t, task.Model, fmt.Sprint(task.State, " ", task.Status), passed)
		claims += task.Claims
	}
	for line, n := range finishes {
		kit.Equal(t, line, n, 1)
	}
	if claims <= tasks {
		t.Error("no runner was killed with a task in hand")
	}
	kit.Must(t, launch.StopOrphans(s.ledger, t.Logf))
}

func TestAResultThatADeadRunnerLeftIsNotMadeAgain(t *testing.T) {
	s := newTestHost(t, "vllm")
	s.add([]string{s.model("m", "a", "A")})
	s.run(RunOptions{})
	stale := s.tasks()[0]
	kit.Must(t, s.ledger.Transact(func(tx ledger.Tx) error { return tx.Update(requeued(stale, "its runner died")) }))
	s.run(RunOptions{})
	kit.Equal(t, "task and launches", s.summary()+", "+s.launches(), "m "+passed+", vllm:m")
	if err := s.finishTask(stale); err == nil {
		t.Error("an earlier claim finished the task again")
	}
}
