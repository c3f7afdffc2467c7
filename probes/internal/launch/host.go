package launch

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// ProgramOf is the file that starts an engine whose plan is in dir, or "" if there is none.
func ProgramOf(e plan.Engine, dir string) string {
	words := slices.Concat(e.Command, e.Program, recipes[inference.Engine(e.Kind)].program)
	if len(words) == 0 {
		return ""
	}
	program := words[0]
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(dir, program)
	}
	path, _ := exec.LookPath(program) // It is empty if not found.
	return path
}

// Host is the GPUs that a plan may use here.
type Host struct {
	// GPUType is the plan's value, or NVML's name for the GPUs, or "cpu", or "unknown".
	GPUType string
	// GPUs is 0 where none are assigned. MemoryBytes is the memory of each, or 0 where NVML cannot see them.
	GPUs        int
	MemoryBytes int64
}

// HostOf describes the GPUs that the settings select. What cannot be seen is left unknown.
func HostOf(settings plan.Launch, reader gpu.Reader) Host {
	l := &Launcher{Launch: settings, GPUs: reader}
	pool, _ := l.pool(plan.Deployment{})
	h := Host{GPUType: settings.GPUType, GPUs: len(pool)}
	var names []string
	for _, device := range l.read(pool) {
		names = append(names, plan.GPUType(device.Name))
		if device.TotalBytes != nil {
			h.MemoryBytes = max(h.MemoryBytes, int64(*device.TotalBytes))
		}
	}
	slices.Sort(names)
	switch {
	case h.GPUType != "":
	case settings.NoGPUs:
		h.GPUType = "cpu"
	case len(names) == 0:
		h.GPUType = "unknown"
	default:
		h.GPUType = strings.Join(slices.Compact(names), "+")
	}
	return h
}
