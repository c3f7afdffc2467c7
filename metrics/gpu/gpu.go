// Package gpu reads this host's GPUs through NVML.
package gpu

import (
	"cmp"
	"fmt"
)

// Device is one GPU at one moment. A reading that the GPU or its driver does not give is nil.
type Device struct {
	Index int    `json:"index"`
	Name  string `json:"name"`
	UUID  string `json:"uuid"`

	TotalBytes *uint64 `json:"total_bytes"`
	FreeBytes  *uint64 `json:"free_bytes"`
	// SharesHostMemory says that the operating system manages the GPU's memory, as on a GH200. It keeps its file cache
	// there too, so free memory can fall while nothing computes.
	SharesHostMemory bool `json:"shares_host_memory,omitzero"`

	Utilization    *float64 `json:"utilization"` // from 0 to 1
	PowerWatts     *float64 `json:"power_watts"`
	EnergyJoules   *float64 `json:"energy_joules"` // since the driver was loaded
	Celsius        *float64 `json:"celsius"`
	SMClockMHz     *float64 `json:"sm_clock_mhz"`
	MemoryClockMHz *float64 `json:"memory_clock_mhz"`

	// Processes compute on the device. Inside a container, NVML may give the host's ids.
	Processes []int `json:"-"`
}

// Label is its name and its memory to the nearest GiB, such as "NVIDIA L4 24GiB".
func (d Device) Label() string {
	name := cmp.Or(d.Name, "unknown GPU")
	if d.TotalBytes == nil {
		return name
	}
	return fmt.Sprintf("%s %.0fGiB", name, float64(*d.TotalBytes)/(1<<30))
}

// ShowsLeaks reports whether a fall in FreeBytes means that a program holds the GPU's memory.
func (d Device) ShowsLeaks() bool { return d.FreeBytes != nil && !d.SharesHostMemory }

// Reader is safe for concurrent use.
type Reader interface {
	// Devices fails, with the reason, where there is no driver or NVML is not built in.
	Devices() ([]Device, error)
}
