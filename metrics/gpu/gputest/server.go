//go:build cgo && linux

package gputest

import (
	"fmt"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxa100"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/gpus"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/server"

	"github.com/warmgate/warmgate/metrics/gpu"
)

// TotalBytes is each GPU's memory.
const TotalBytes = 40 << 30

// State is what a test can change about one GPU.
type State struct {
	FreeBytes    uint64
	PowerWatts   float64
	EnergyJoules float64
	Processes    []int
	Lost         bool // it has fallen off the bus
}

// Server is an nvml.Interface with A100s in it.
type Server struct {
	*server.Server

	mu     sync.Mutex
	states []State
}

// New returns count GPUs with all their memory free, each drawing 60 W.
func New(count int) *Server {
	s := &Server{Server: dgxa100.NewWithGPUs(gpus.Multiple(count, gpus.A100_SXM4_40GB)...)}
	for index := range count {
		s.states = append(s.states, State{FreeBytes: TotalBytes, PowerWatts: 60})
		s.complete(index)
	}
	return s
}

// UUID is that of the GPU with this index, in every Server.
func UUID(index int) string { return fmt.Sprintf("GPU-00000000-0000-0000-0000-%012d", index) }

// Reader reads s with the code that reads a real driver.
func (s *Server) Reader() gpu.Reader { return gpu.FromNVML(s) }

// Set changes a GPU. It is safe while s is being read.
func (s *Server) Set(index int, change func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.states[index])
}

// Device is a GPU's mock, whose functions a test may replace before s is read.
func (s *Server) Device(index int) *server.Device { return s.Devices[index].(*server.Device) }

func (s *Server) complete(index int) {
	d := s.Device(index)
	d.GetUUIDFunc = answer(s, index, func(State) string { return UUID(index) })
	d.GetMemoryInfoFunc = answer(s, index, func(state State) nvml.Memory {
		return nvml.Memory{Total: TotalBytes, Free: state.FreeBytes, Used: TotalBytes - state.FreeBytes}
	})
	d.GetPowerUsageFunc = answer(s, index, func(state State) uint32 { return uint32(state.PowerWatts * 1000) })
	d.GetTotalEnergyConsumptionFunc = answer(s, index, func(state State) uint64 { return uint64(state.EnergyJoules * 1000) })
	d.GetComputeRunningProcessesFunc = answer(s, index, func(state State) (processes []nvml.ProcessInfo) {
		for _, id := range state.Processes {
			processes = append(processes, nvml.ProcessInfo{Pid: uint32(id)})
		}
		return processes
	})
	d.GetUtilizationRatesFunc = answer(s, index, func(State) nvml.Utilization { return nvml.Utilization{Gpu: 25} })
	d.GetTemperatureFunc = func(nvml.TemperatureSensors) (uint32, nvml.Return) { return 35, nvml.SUCCESS }
	d.GetClockInfoFunc = func(clock nvml.ClockType) (uint32, nvml.Return) {
		if clock == nvml.CLOCK_MEM {
			return 1215, nvml.SUCCESS
		}
		return 1410, nvml.SUCCESS
	}
}

// answer makes a mock function that reads a GPU's state at each call.
func answer[T any](s *Server, index int, read func(State) T) func() (T, nvml.Return) {
	return func() (value T, _ nvml.Return) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.states[index].Lost {
			return value, nvml.ERROR_GPU_IS_LOST
		}
		return read(s.states[index]), nvml.SUCCESS
	}
}
