package launch

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

const visibleDevices = "CUDA_VISIBLE_DEVICES"

// devices lists the host's GPUs. It returns none where NVML cannot see any.
func (l *Launcher) devices() []gpu.Device {
	if l.GPUs == nil || l.Launch.NoGPUs {
		return nil
	}
	devices, err := l.GPUs.Devices()
	if err != nil {
		return nil
	}
	return devices
}

func (l *Launcher) read(uuids []string) (found []gpu.Device) {
	for _, device := range l.devices() {
		if slices.Contains(uuids, device.UUID) {
			found = append(found, device)
		}
	}
	return found
}

// pool lists the GPUs that d may use, idle ones first. It is empty if none are to be assigned.
func (l *Launcher) pool(d plan.Deployment) (pool []string, err error) {
	devices := l.devices()
	if l.Launch.NoGPUs || len(devices) == 0 && len(l.Launch.GPUs) == 0 {
		return nil, nil
	}
	for _, name := range l.Launch.GPUs {
		id := resolve(devices, name)
		if id == "" {
			return nil, failf(TooFewGPUs, "the plan names GPU %q, which this host does not have", name)
		}
		if !slices.Contains(pool, id) {
			pool = append(pool, id)
		}
	}
	busy := map[string]int{}
	for _, device := range devices {
		busy[device.UUID] = min(len(device.Processes), 1)
		if len(l.Launch.GPUs) == 0 {
			pool = append(pool, device.UUID)
		}
	}
	var within string
	if list, set := os.LookupEnv(visibleDevices); set {
		visible := resolveList(devices, list)
		pool = slices.DeleteFunc(pool, func(id string) bool { return !slices.Contains(visible, id) })
		within = " within " + visibleDevices
		if len(l.Launch.GPUs) == 0 {
			pool = visible // It may name MIG instances, which NVML does not list.
		}
	}
	if each, workers := max(d.Profile.TensorParallel, 1), d.Topology.Workers(); each*workers > len(pool) {
		return nil, failf(TooFewGPUs, "it needs %d GPUs (%d × %d), and has %d%s", each*workers, workers, each, len(pool), within)
	}
	slices.SortStableFunc(pool, func(a, b string) int { return cmp.Compare(busy[a], busy[b]) })
	return pool, nil
}

// resolve turns an index or a UUID's prefix into the UUID, or "" unless exactly one device matches. A name that NVML
// cannot confirm is returned unchanged.
func resolve(devices []gpu.Device, name string) (id string) {
	if len(devices) == 0 || strings.HasPrefix(name, "MIG-") {
		return name
	}
	for _, device := range devices {
		if name == strconv.Itoa(device.Index) || strings.HasPrefix(name, "GPU-") && strings.HasPrefix(device.UUID, name) {
			if id != "" {
				return ""
			}
			id = device.UUID
		}
	}
	return id
}

// resolveList resolves a list of GPUs. It stops at the first entry that names no GPU, as CUDA does.
func resolveList(devices []gpu.Device, list string) (ids []string) {
	for name := range strings.SplitSeq(list, ",") {
		id := resolve(devices, strings.TrimSpace(name))
		if id == "" || slices.Contains(ids, id) {
			break
		}
		ids = append(ids, id)
	}
	return ids
}

// gpuVariables returns the variables that give a worker its GPUs. Known devices are named by index, since many
// versions of vLLM and SGLang crash on anything but integers.
func gpuVariables(gpus []string, known []gpu.Device, none bool) []string {
	if len(gpus) == 0 && !none {
		return nil
	}
	gpus = slices.Clone(gpus)
	for _, device := range known {
		if at := slices.Index(gpus, device.UUID); at >= 0 {
			gpus[at] = strconv.Itoa(device.Index)
		}
	}
	// In PCI order, CUDA's indexes are the same as nvidia-smi's.
	return []string{visibleDevices + "=" + strings.Join(gpus, ","), "CUDA_DEVICE_ORDER=PCI_BUS_ID"}
}
