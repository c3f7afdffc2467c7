package gpu_test

import (
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/metrics/gpu"
)

func TestLabel(t *testing.T) {
	for want, device := range map[string]gpu.Device{
		"NVIDIA L4 24GiB":   {Name: "NVIDIA L4", TotalBytes: new(uint64(24 << 30))},
		"NVIDIA H100 80GiB": {Name: "NVIDIA H100", TotalBytes: new(uint64(81559 << 20))},
		"NVIDIA GB10":       {Name: "NVIDIA GB10"},
		"unknown GPU":       {},
	} {
		kit.Equal(t, "label", device.Label(), want)
	}
}

func TestLocalGivesGPUsOrAReason(t *testing.T) {
	for range 2 {
		all, err := gpu.Local().Devices()
		if err != nil && (all != nil || !strings.Contains(err.Error(), "NV")) || err == nil && !gpu.BuiltIn {
			t.Errorf("got %v and %v", all, err)
		}
		for _, device := range all {
			if !strings.HasPrefix(device.UUID, "GPU-") {
				t.Errorf("got %+v", device)
			}
		}
	}
}
