package qualify

import (
	"cmp"
	"slices"

	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/probes/result"
)

func (d *dossier) gpus() (all []result.GPUReturn) {
	for _, before := range d.fleet.GPUs {
		g := result.GPUReturn{Name: before.Name, UUID: before.UUID, FreeBefore: before.FreeBytes}
		if at := slices.IndexFunc(d.teardown.GPUs, func(after gpu.Device) bool { return after.UUID == g.UUID }); at >= 0 {
			g.FreeAfter = d.teardown.GPUs[at].FreeBytes
		}
		all = append(all, g)
	}
	return all
}

func (d *dossier) checkReturn() finding {
	if d.teardown.Error != "" {
		return failed("the engines could not be stopped: %s", d.teardown.Error).as("FAIL_TEARDOWN", "stop them yourself, and check the engine's stop line")
	}
	gpus := d.gpus()
	f := passed("all %d GPUs have at least as much free memory as before", len(gpus))
	switch {
	case d.Attached:
		return unchecked("attached engines are not stopped")
	case len(gpus) == 0:
		return unchecked("NVML sees no GPU of these engines")
	}
	var doubt finding
	for _, g := range gpus {
		switch {
		case g.FreeBefore == nil:
			f = unchecked("NVML gives no free memory for %s", g.UUID)
		case g.FreeAfter == nil:
			return untold("NVML no longer gives the free memory of %s", g.UUID).as("", "check that GPU with nvidia-smi")
		case *g.FreeAfter < *g.FreeBefore && slices.Contains(d.fleet.SharedGPUs, g.UUID):
			doubt = untold("%s has less free memory than before, but something else computes on it too", g.UUID).as("", "give the plan idle gpus")
		case *g.FreeAfter < *g.FreeBefore:
			return failed("%s has %.1f MiB less free memory than before", g.UUID, float64(*g.FreeBefore-*g.FreeAfter)/(1<<20))
		}
	}
	return cmp.Or(doubt, f)
}
