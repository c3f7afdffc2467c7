package qualify

import (
	"fmt"
	"net/http"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/metrics/gpu/gputest"
)

func TestGPUReturn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		meanwhile                func(*gputest.State)
		status, reason, returned string
	}{
		"returned": {func(*gputest.State) {}, passConverged, "", "true"},
		"leaked":   {func(s *gputest.State) { s.FreeBytes -= 512 << 20 }, "FAIL_GPU_RETURN", gputest.UUID(1) + " has 512.0 MiB less", "false"},
		"shared":   {func(s *gputest.State) { s.FreeBytes -= 512 << 20 }, couldNotTell, "something else computes on it", "unknown"},
		"lost":     {func(s *gputest.State) { s.Lost = true }, couldNotTell, "no longer gives the free memory of " + gputest.UUID(1), "unknown"},
	} {
		inParallel(t, name, func(t *testing.T) {
			h, gpus := newHarness(t, roundRobin).launch("profiles: [{id: small, model: ./model}]"), gputest.New(2)
			if name == "shared" {
				gpus.Set(1, func(s *gputest.State) { s.Processes = []int{1} })
			}
			h.setup.GPUs, h.options.memoryWait = gpus, shortTimeout
			h.beforeRecorder[router] = fault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				gpus.Set(1, c.meanwhile)
				next.ServeHTTP(w, r)
			}).during(cold)

			q := h.run()
			row, returned := q.Rows[0], "unknown"
			expectRow(t, row, c.status, c.reason)
			if row.GPUReturned != nil {
				returned = fmt.Sprint(*row.GPUReturned)
			}
			kit.Equal(t, "gpuReturnedAtLeastInitial", returned, c.returned)
			kit.Equal(t, "it is a limit", hasLimit(q, "GPU return went unchecked"), returned == "unknown")
			kit.Equal(t, "GPUs and their names", fmt.Sprint(len(row.GPUs), len(row.Hardware)), "2 2")
		})
	}
}
