package qualify

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/internal/evidence"
)

// A real SGLang on a busy host answers both of these routes with 503 now and then.
func TestTransientFaultsFailNoGateAndEjectNobody(t *testing.T) {
	t.Parallel()
	everyOther := func(path string) fault {
		var asked atomic.Int64
		return answering(http.StatusServiceUnavailable).when(func(r *http.Request) bool { return r.URL.Path == path && asked.Add(1)%2 == 1 })
	}
	h := newHarness(t, exact).attach(sim.Config{Engine: "sglang"}, "a b")
	h.behindRecorder["a"], h.behindRecorder["b"] = everyOther("/health"), everyOther("/metrics")
	row := h.expect(passConverged, "")
	log, err := os.ReadFile(filepath.Join(evidence.Dir(h.setup.Out, probeName), row.Case, "router-exact.log"))
	kit.Must(t, err)
	for worker, cutOff := range map[string]bool{"a": false, "b": true} {
		kit.Equal(t, worker+" was ejected", strings.Contains(string(log), `"replica ejected" replica=`+worker), cutOff)
	}
}
