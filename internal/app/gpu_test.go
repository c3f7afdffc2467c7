package app_test

import (
	"testing"

	"github.com/warmgate/warmgate/internal/app"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/metrics/gpu/gputest"
)

func TestGPUsAreReadOnlyWhenAskedFor(t *testing.T) {
	server := gputest.New(2)
	server.Set(1, func(s *gputest.State) { s.PowerWatts = 250 })
	mocked := func(o *app.Options) { o.GPUs = server }
	cfg := kit.Config(t)
	kit.Equal(t, "GPUs by default", kit.Start(t, cfg, mocked).Metric("warmgate_gpu_info"), 0)
	kit.Equal(t, "reads of the GPUs by default", server.Reads(), 0)

	cfg.GPUMetrics = true
	router := kit.Start(t, cfg, mocked)
	router.WaitMetric(2, "warmgate_gpu_info")
	router.WaitMetric(250, "warmgate_gpu_power_watts", `gpu="1"`)
}
