//go:build cgo && linux

package gpu

import (
	"errors"
	"fmt"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// BuiltIn says whether this binary can call NVML.
const BuiltIn = true

var local = FromNVML(nvml.New())

// Local reads this host's GPUs. It loads the driver's library when it is first asked.
func Local() Reader { return local }

// FromNVML reads through library, which it initialises once, when first asked, and never shuts down.
// A GPU that does not give its UUID, as after falling off the bus, is left out; the others keep their indexes.
func FromNVML(library nvml.Interface) Reader {
	return &nvmlReader{library: library, start: sync.OnceValue(library.Init)}
}

type nvmlReader struct {
	library nvml.Interface
	start   func() nvml.Return
}

func (r *nvmlReader) Devices() ([]Device, error) {
	// Without the library, any further call would end the process.
	switch status := r.start(); status {
	case nvml.SUCCESS:
	case nvml.ERROR_LIBRARY_NOT_FOUND:
		return nil, errors.New("no NVIDIA driver: libnvidia-ml.so.1 cannot be loaded")
	default:
		return nil, fmt.Errorf("NVML did not start: %w", status)
	}
	count, status := r.library.DeviceGetCount()
	if status != nvml.SUCCESS {
		return nil, fmt.Errorf("NVML cannot count the GPUs: %w", status)
	}
	var devices []Device
	var lost error
	for index := range count {
		if device, status := r.device(index); status == nvml.SUCCESS {
			devices = append(devices, device)
		} else {
			lost = fmt.Errorf("NVML cannot reach GPU %d: %w", index, status)
		}
	}
	if len(devices) == 0 {
		return nil, lost
	}
	return devices, nil
}

// device makes only calls that drivers have had since 2017: one that the library lacks would end the process.
func (r *nvmlReader) device(index int) (Device, nvml.Return) {
	d := Device{Index: index}
	handle, status := r.library.DeviceGetHandleByIndex(index)
	if status != nvml.SUCCESS {
		return d, status
	}
	if d.UUID, status = handle.GetUUID(); status != nvml.SUCCESS {
		return d, status
	}
	if name, status := handle.GetName(); status == nvml.SUCCESS {
		d.Name = name
	}
	if memory, status := handle.GetMemoryInfo(); status == nvml.SUCCESS {
		d.TotalBytes, d.FreeBytes = &memory.Total, &memory.Free
	}
	if rates, status := handle.GetUtilizationRates(); status == nvml.SUCCESS {
		d.Utilization = new(float64(rates.Gpu) / 100)
	}
	d.PowerWatts = thousandths(reading(handle.GetPowerUsage()))
	d.EnergyJoules = thousandths(reading(handle.GetTotalEnergyConsumption()))
	d.Celsius = reading(handle.GetTemperature(nvml.TEMPERATURE_GPU))
	d.SMClockMHz = reading(handle.GetClockInfo(nvml.CLOCK_SM))
	d.MemoryClockMHz = reading(handle.GetClockInfo(nvml.CLOCK_MEM))
	if processes, status := handle.GetComputeRunningProcesses(); status == nvml.SUCCESS {
		for _, process := range processes {
			d.Processes = append(d.Processes, int(process.Pid))
		}
	}
	return d, nvml.SUCCESS
}

func reading[T uint32 | uint64](value T, status nvml.Return) *float64 {
	if status != nvml.SUCCESS {
		return nil
	}
	return new(float64(value))
}

func thousandths(value *float64) *float64 {
	if value == nil {
		return nil
	}
	return new(*value / 1000)
}
