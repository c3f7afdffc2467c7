// Package gputest stands in for a host's GPUs in tests.
package gputest

import (
	"fmt"
	"sync"

	"github.com/warmgate/warmgate/metrics/gpu"
)

// TotalBytes is each GPU's memory.
const TotalBytes = 40 << 30

// State is what a test can change about one GPU.
type State struct {
	FreeBytes        uint64
	PowerWatts       float64
	Processes        []int
	SharesHostMemory bool // as a GH200 does
	NoMemoryFigures  bool // as on a GB10 or a Jetson
	Lost             bool // it has fallen off the bus
}

// Host is a gpu.Reader. Each of its GPUs uses a joule between two reads.
type Host struct {
	mu     sync.Mutex
	states []State
	reads  int
}

// New returns count GPUs with all their memory free, each drawing 60 W.
func New(count int) *Host {
	h := &Host{}
	for range count {
		h.states = append(h.states, State{FreeBytes: TotalBytes, PowerWatts: 60})
	}
	return h
}

// UUID is that of the GPU with this index, in every Host.
func UUID(index int) string { return fmt.Sprintf("GPU-00000000-0000-0000-0000-%012d", index) }

// Set changes a GPU. It is safe while h is being read.
func (h *Host) Set(index int, change func(*State)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(&h.states[index])
}

// Reads counts the calls of Devices.
func (h *Host) Reads() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.reads
}

// Devices implements gpu.Reader.
func (h *Host) Devices() (devices []gpu.Device, _ error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reads++
	for index, s := range h.states {
		d := gpu.Device{
			Index: index, Name: "Mock A100", UUID: UUID(index), SharesHostMemory: s.SharesHostMemory, Processes: s.Processes,
			Utilization: new(0.25), PowerWatts: &s.PowerWatts, EnergyJoules: new(float64(h.reads)),
			Celsius: new(35.0), SMClockMHz: new(1410.0), MemoryClockMHz: new(1215.0),
		}
		if !s.NoMemoryFigures {
			d.TotalBytes, d.FreeBytes = new(uint64(TotalBytes)), &s.FreeBytes
		}
		if !s.Lost {
			devices = append(devices, d)
		}
	}
	return devices, nil
}
