package queue

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/internal/denylist"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/report"
	"github.com/warmgate/warmgate/probes/result"
)

func (s testHost) block(gpuType, framework, signature string) {
	key := ledger.BlockKey{GPUType: gpuType, Framework: framework, TaskType: denylist.DefaultTaskType, Signature: signature}
	kit.Must(s.t, s.ledger.Transact(func(tx ledger.Tx) error {
		return tx.AddBlock(Block{BlockKey: key, Model: "earlier", Learned: time.Now(), Expires: time.Now().Add(denylist.TTL)})
	}))
}

func (s testHost) prune(options PruneOptions) *result.Cleanup {
	s.t.Helper()
	c, err := s.Prune(s.t.Context(), options)
	kit.Must(s.t, err)
	kit.Equal(s.t, "tasks accounted for by architecture", c.ArchitectureSkipped.Total()+c.IncompatibleCount, c.ActiveScanned)
	kit.Equal(s.t, "tasks accounted for by memory", c.MemorySkipped.Total()+c.OOMCount, c.ActiveScanned)
	return c
}

const catalog = "gpus:\n  MLU 370: {memory: 24GiB, frameworks: [vllm, llamacpp]}\n"

func TestAQueueOf943Tasks(t *testing.T) {
	requests := startHub(t)
	s := newTestHost(t)
	rows := []string{"model,framework,account"}
	for _, group := range []struct {
		org, framework string
		tasks          int
	}{{"llama", "vllm", 700}, {"mini_k3", "llamacpp", 27}, {"llama", "", 27}, {"broken", "vllm", 166}, {"mini_k3", "", 16}, {"mini_k3", "vllm", 7}} {
		for i := range group.tasks {
			rows = append(rows, fmt.Sprintf("%s/m%d,%s,team-%d", group.org, i/12, group.framework, len(rows)%12))
		}
	}
	kit.Equal(t, "added", len(s.add(rows, "gpu-type", "MLU 370").Added), 943)
	kit.Equal(t, "look-ups while there is room", requests.Load(), 0)
	s.block("mlu-370", "vllm", "model_type:mini_k3")
	s.block("h100", "llamacpp", "model_type:mini_k3")
	options := PruneOptions{Catalog: s.write("catalog.yaml", catalog), DryRun: true}

	before, err := os.ReadFile(s.setup.Ledger)
	kit.Must(t, err)
	dry := s.prune(options)
	after, err := os.ReadFile(s.setup.Ledger)
	kit.Must(t, err)
	kit.Equal(t, "a dry run leaves the ledger's bytes", bytes.Equal(before, after), true)
	kit.Equal(t, "dry run", fmt.Sprint(dry.CandidateCount, dry.CancelledCount), "7 0")

	options.DryRun, s.now = false, func() time.Time { return time.Now().Add(denylist.TTL + time.Minute) }
	kit.Equal(t, "cancelled after expiry", s.prune(options).CancelledCount+len(s.tasks("cancelled")), 0)

	s.now = time.Now
	requests.Store(0)
	c := s.prune(options)
	kit.Equal(t, "look-ups, of the 14 models that failed before", requests.Load(), 14)
	kit.Equal(t, "spared", c.ArchitectureSkipped, result.ArchitectureSkipped{NoMatchingBlock: 754, ArchitectureUnknown: 166, PartiallyBlocked: 16, FrameworkOpen: 43})
	kit.Equal(t, "scanned, accounts, cancelled", fmt.Sprint(c.ActiveScanned, c.Accounts, c.CancelledCount, c.OldLimits[0]), "943 12 7 95")
	cancelled := s.tasks("cancelled")
	kit.Equal(t, "cancelled in the ledger", len(cancelled), 7)
	for i, task := range cancelled {
		told := c.CancelledTasks[i]
		kit.Equal(t, "task", fmt.Sprint(task.ID, task.Framework, task.Status), fmt.Sprint(int64(937+i), "vllm", "BLOCKED_UNSUPPORTED_ARCHITECTURE"))
		kit.Equal(t, "its report", fmt.Sprint(told.TaskID, told.MatchScope, told.MatchType, told.Signature), fmt.Sprint(task.ID, "exact_framework", "model_type", "model_type:mini_k3"))
	}

	kit.Must(t, report.Save(s.setup.Out, c))
	read, err := result.ReadAll(s.setup.Out)
	kit.Must(t, err)
	var text strings.Builder
	kit.Must(t, report.Text(&text, read[0]))
	if !strings.Contains(text.String(), "943 active tasks on 12 accounts") || !strings.Contains(text.String(), "754  no block") {
		t.Errorf("the report:\n%s", &text)
	}
}

func TestTheOtherRules(t *testing.T) {
	startHub(t)
	s := newTestHost(t)
	s.add([]string{
		"model,framework,gpu-type,tp",
		"huge/one-gpu,vllm,mlu-370,1", "huge/eight-gpus,vllm,mlu-370,8", "huge/unknown-gpu,vllm,b200,1",
		"llama/not-allowed,sglang,mlu-370", "mini_k3/all-blocked,,mlu-370", "mini_k3/no-catalog,,b200",
	})
	s.block("mlu-370", "vllm", "model_type:mini_k3")
	s.block("mlu-370", "llamacpp", "architectures:Other")
	s.block("mlu-370", "llamacpp", "model_type:mini_k3")
	s.block("b200", "vllm", "model_type:mini_k3")
	s.prune(PruneOptions{Catalog: s.write("catalog.yaml", catalog)})
	kit.Equal(t, "tasks", s.summary(), "one-gpu cancelled BLOCKED_OUT_OF_MEMORY; eight-gpus waiting; unknown-gpu waiting; "+
		"not-allowed cancelled BLOCKED_FRAMEWORK; all-blocked cancelled BLOCKED_UNSUPPORTED_ARCHITECTURE; no-catalog waiting")
}

func TestWhatChangesDuringAScanIsSpared(t *testing.T) {
	s := newTestHost(t)
	s.add([]string{s.model("running", "a", "A"), s.model("claimed", "a", "A"), s.model("lifted", "b", "B"), s.model("doomed", "a", "A")}, "framework", "vllm")
	s.block("cpu", "vllm", "model_type:a")
	s.block("cpu", "vllm", "model_type:b")
	claim := func(id int64) {
		_, err := s.claim(id)
		kit.Must(t, err)
	}
	claim(1)
	c := s.prune(PruneOptions{scanned: func() {
		claim(2)
		kit.Must(t, s.RemoveBlocks(2))
	}})
	kit.Equal(t, "tasks", s.summary(), "running running; claimed running; lifted waiting; doomed cancelled BLOCKED_UNSUPPORTED_ARCHITECTURE")
	kit.Equal(t, "counts", fmt.Sprint(c.ArchitectureSkipped.RunningProtected, c.CandidateCount, c.NoLongerActiveCount, c.NoLongerAppliesCount, c.CancelledCount), "1 3 1 1 1")
}

// BenchmarkPrune has a model for every ten tasks, and cancels one task in ten.
func BenchmarkPrune(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			s := newTestHost(b)
			s.block("h100", "vllm", "model_type:t0")
			kit.Must(b, s.ledger.Transact(func(tx ledger.Tx) (err error) {
				for i := 0; i < n && err == nil; i++ {
					t := Task{Account: fmt.Sprint(i % 10), Model: fmt.Sprint("org/m", i/10), GPUType: "h100", Framework: "vllm", TaskType: denylist.DefaultTaskType, TensorParallel: 1, State: ledger.Waiting}
					kit.Must(b, tx.SetAccount(ledger.Account{Name: t.Account}))
					kit.Must(b, tx.SetModelFacts(t.Model, fmt.Sprintf(`{"model_type":"t%d"}`, i/10%10), time.Now()))
					err = tx.Add(&t)
				}
				return err
			}))
			for b.Loop() {
				kit.Equal(b, "cancelled", s.prune(PruneOptions{}).CancelledCount, n/10)
				b.StopTimer()
				cancelled := s.tasks("cancelled")
				kit.Must(b, s.ledger.Transact(func(tx ledger.Tx) error {
					for _, t := range cancelled {
						kit.Must(b, tx.Update(requeued(t, "")))
					}
					return nil
				}))
				b.StartTimer()
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/task")
		})
	}
}
