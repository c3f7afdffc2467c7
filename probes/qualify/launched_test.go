package qualify

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/result"
)

// tooLarge is a profile whose engines run out of memory.
const tooLarge = "too-large"

// launch plans these lines on an engine that is this test binary, and then on any others. The model is in ./model.
func (h *harness) launch(lines string, otherEngines ...string) *harness {
	self, err := os.Executable()
	kit.Must(h.t, err)
	dir := h.t.TempDir()
	kit.Must(h.t, sim.WriteTokenizer(filepath.Join(dir, "model")))
	engine := fmt.Sprintf(`{kind: vllm, command: [%q, %s, "{host}:{port}", "{served-name}"]}`, self, simulateWord)
	h.setup.Plan = filepath.Join(dir, "plan.yaml")
	kit.Must(h.t, os.WriteFile(h.setup.Plan, fmt.Appendf(nil, "engines: [%s]\n%s", strings.Join(append([]string{engine}, otherEngines...), ", "), lines), 0o644))
	return h
}

func TestDeferredAndFailedLaunchesDoNotStopTheRest(t *testing.T) {
	t.Parallel()
	q := newHarness(t, exact).launch(`
gpus: none
profiles:
  - {id: later, model: ./model, deferred: waiting for access}
  - {id: `+tooLarge+`, model: ./model}
  - {id: small, model: ./model, catalog-state: candidate}
`, `{kind: vllm, name: absent, program: [./no-such-engine]}`).run()

	rows := map[string]result.Cell{}
	for _, row := range q.Rows {
		rows[row.ProfileID+" on "+row.Engine] = row
	}
	expectRow(t, rows["later on vllm"], "DEFERRED_USER", "waiting for access")
	expectRow(t, rows[tooLarge+" on vllm"], "BLOCKED_OUT_OF_MEMORY", "CUDA out of memory")
	expectRow(t, rows["small on absent"], "BLOCKED_IMAGE_STORAGE", "no-such-engine")
	expectRow(t, rows["small on vllm"], passConverged, "")
	kit.Equal(t, "catalog state", rows["small on vllm"].HistoricalCatalogState, "candidate")
	kit.Equal(t, "counts", fmt.Sprint(q.Counts), fmt.Sprint(map[string]int{"DEFERRED_USER": 2, "BLOCKED_OUT_OF_MEMORY": 1, "BLOCKED_IMAGE_STORAGE": 2, passConverged: 1}))
	kit.Equal(t, "status", q.Status, result.MatrixBlockers)
	kit.Equal(t, "outcome", q.Outcome(), result.Partial)
}
