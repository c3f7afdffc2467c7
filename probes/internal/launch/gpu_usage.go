package launch

import (
	"slices"

	"github.com/warmgate/warmgate/metrics/gpu"
)

// GPUsOf returns the UUIDs of the devices on which w's processes are seen to compute, or nil where that
// cannot be seen. A worker that is not ours is traced from its port, if that is on loopback.
func GPUsOf(devices []gpu.Device, w Worker) (uuids []string) {
	belongs := func(pid int) bool {
		s, err := statusOf(pid)
		return err == nil && s.group == w.Group
	}
	if w.Group == 0 {
		belongs = servesAt(w.Host)
	}
	for _, device := range devices {
		if slices.ContainsFunc(device.Processes, belongs) {
			uuids = append(uuids, device.UUID)
		}
	}
	return uuids
}
