package qualify

import (
	"cmp"
	"slices"

	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/probes/result"
)

// busyGPUs returns the UUIDs of the devices on which something computes.
func busyGPUs(devices []gpu.Device) (uuids []string) {
	for _, device := range devices {
		if len(device.Processes) > 0 {
			uuids = append(uuids, device.UUID)
		}
	}
	return uuids
}

func (ev *cellEvidence) gpus() (all []result.GPUReturn) {
	for _, before := range ev.fleet.GPUs {
		g := result.GPUReturn{Name: before.Name, UUID: before.UUID, FreeBefore: before.FreeBytes}
		if at := slices.IndexFunc(ev.teardown.GPUs, func(after gpu.Device) bool { return after.UUID == g.UUID }); at >= 0 {
			g.FreeAfter = ev.teardown.GPUs[at].FreeBytes
		}
		all = append(all, g)
	}
	return all
}

func (ev *cellEvidence) checkReturn() finding {
	if ev.teardown.Error != "" {
		return failed("the engines could not be stopped: %s", ev.teardown.Error).withAdvice("FAIL_TEARDOWN", "stop them yourself, and check the engine's stop line")
	}
	gpus := ev.gpus()
	f := passed("all %d GPUs have at least as much free memory as before", len(gpus))
	switch {
	case ev.Attached:
		return unchecked("attached engines are not stopped")
	case len(gpus) == 0:
		return unchecked("NVML sees no GPU of these engines")
	}
	var uncertain finding
	for i, g := range gpus {
		before := ev.fleet.GPUs[i]
		shared := slices.Contains(ev.fleet.SharedGPUs, g.UUID)
		switch {
		case !before.ShowsLeaks() && !shared && slices.Contains(ev.teardown.BusyGPUs, g.UUID):
			uncertain = inconclusive("a process still computes on %s, which was idle before", g.UUID).withAdvice("", "see with nvidia-smi whether it is the engine's")
		case g.FreeBefore == nil:
			f = unchecked("NVML gives no free memory for %s", g.UUID)
		case g.FreeAfter == nil:
			return inconclusive("NVML no longer gives the free memory of %s", g.UUID).withAdvice("", "check that GPU with nvidia-smi")
		case *g.FreeAfter < *g.FreeBefore && before.SharesHostMemory:
			f = unchecked("%s has less free memory than before, but the host keeps its own pages there too", g.UUID)
		case *g.FreeAfter < *g.FreeBefore && shared:
			uncertain = inconclusive("%s has less free memory than before, but something else computes on it too", g.UUID).withAdvice("", "give the plan idle gpus")
		case *g.FreeAfter < *g.FreeBefore:
			return failed("%s has %.1f MiB less free memory than before", g.UUID, float64(*g.FreeBefore-*g.FreeAfter)/(1<<20))
		}
	}
	return cmp.Or(uncertain, f)
}
