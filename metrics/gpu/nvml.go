//go:build cgo && linux

package gpu

import (
	"fmt"
	"strings"
	"sync"
)

// BuiltIn says whether this binary can call NVML.
const BuiltIn = true

// These are values of NVML's enumerations.
const (
	dieTemperature = 0
	smClock        = 1
	memoryClock    = 2
	atsAddressing  = 2
)

var local = newNVMLReader("libnvidia-ml.so.1")

// Local reads this host's GPUs. It loads the driver's library when it is first asked, and never shuts it down.
// A GPU that does not give its UUID, as after falling off the bus, is left out; the others keep their indexes.
func Local() Reader { return local }

type nvmlReader struct{ library func() (library, error) }

func newNVMLReader(file string) nvmlReader {
	return nvmlReader{sync.OnceValues(func() (library, error) {
		l, loaded := openLibrary(file)
		if !loaded {
			return l, fmt.Errorf("no NVIDIA driver: %s cannot be loaded", file)
		}
		if err := l.start(); err != nil {
			return l, fmt.Errorf("NVML did not start: %w", err)
		}
		return l, nil
	})}
}

func (r nvmlReader) Devices() ([]Device, error) {
	l, err := r.library()
	if err != nil {
		return nil, err
	}
	count, err := l.count()
	if err != nil {
		return nil, fmt.Errorf("NVML cannot count the GPUs: %w", err)
	}
	var devices []Device
	var lost error
	for index := range count {
		if device, err := readDevice(l, index); err == nil {
			devices = append(devices, device)
		} else {
			lost = fmt.Errorf("NVML cannot reach GPU %d: %w", index, err)
		}
	}
	if len(devices) == 0 {
		return nil, lost
	}
	return devices, nil
}

func readDevice(l library, index int) (Device, error) {
	d := Device{Index: index}
	h, err := l.open(index)
	if err != nil {
		return d, err
	}
	if d.UUID, err = h.text("nvmlDeviceGetUUID"); err != nil {
		return d, err
	}
	d.Name, _ = h.text("nvmlDeviceGetName") // It stays empty if that fails.
	var memory struct{ total, free, _ uint64 }
	if fill(h, "nvmlDeviceGetMemoryInfo", &memory) && memory.total > 0 {
		d.TotalBytes, d.FreeBytes = &memory.total, &memory.free
	}
	d.SharesHostMemory = sharesHostMemory(h, d.Name)
	var percent struct{ gpu, _ uint32 }
	if fill(h, "nvmlDeviceGetUtilizationRates", &percent) {
		d.Utilization = new(float64(percent.gpu) / 100)
	}
	d.PowerWatts = thousandths[uint32](h, "nvmlDeviceGetPowerUsage")
	d.EnergyJoules = thousandths[uint64](h, "nvmlDeviceGetTotalEnergyConsumption")
	d.Celsius = h.sensor("nvmlDeviceGetTemperature", dieTemperature)
	d.SMClockMHz = h.sensor("nvmlDeviceGetClockInfo", smClock)
	d.MemoryClockMHz = h.sensor("nvmlDeviceGetClockInfo", memoryClock)
	d.Processes = h.processes()
	return d, nil
}

// sharesHostMemory recognizes a GPU that is a NUMA node of the host, or that uses the host's page tables. The GH200 is
// older than the calls that tell, so its name counts too.
func sharesHostMemory(h handle, name string) bool {
	var node uint32
	// A version is the struct's size, with the version's number in the top byte.
	addressing := struct{ version, mode uint32 }{version: 1<<24 | 8}
	return fill(h, "nvmlDeviceGetNumaNodeId", &node) ||
		fill(h, "nvmlDeviceGetAddressingMode", &addressing) && addressing.mode == atsAddressing ||
		strings.Contains(name, "GH200")
}

func thousandths[T uint32 | uint64](h handle, function string) *float64 {
	var value T
	if !fill(h, function, &value) {
		return nil
	}
	return new(float64(value) / 1000)
}
