//go:build cgo && linux

package gpu_test

import (
	"errors"
	"reflect"
	"sync"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/metrics/gpu/gputest"
)

func devices(t *testing.T, reader gpu.Reader, want int) []gpu.Device {
	t.Helper()
	all, err := reader.Devices()
	if err != nil || len(all) != want {
		t.Fatalf("%d GPUs, want %d: %v", len(all), want, err)
	}
	return all
}

func TestReadingsAreFreshAndInOurUnits(t *testing.T) {
	server := gputest.New(2)
	reader := server.Reader()
	kit.Equal(t, "free before", *devices(t, reader, 2)[1].FreeBytes, gputest.TotalBytes)
	server.Set(1, func(s *gputest.State) {
		*s = gputest.State{FreeBytes: 5, PowerWatts: 71.5, EnergyJoules: 9000.25, Processes: []int{7, 8}}
	})
	want := gpu.Device{
		Index: 1, Name: "Mock NVIDIA A100-SXM4-40GB", UUID: gputest.UUID(1),
		TotalBytes: new(uint64(40 << 30)), FreeBytes: new(uint64(5)),
		Utilization: new(0.25), PowerWatts: new(71.5), EnergyJoules: new(9000.25), Celsius: new(35.0),
		SMClockMHz: new(1410.0), MemoryClockMHz: new(1215.0), Processes: []int{7, 8},
	}
	if got := devices(t, reader, 2)[1]; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAnUnsupportedReadingIsUnknownNotZero(t *testing.T) {
	server := gputest.New(1)
	server.Device(0).GetMemoryInfoFunc = func() (nvml.Memory, nvml.Return) { return nvml.Memory{}, nvml.ERROR_NO_PERMISSION }
	server.Device(0).GetTotalEnergyConsumptionFunc = func() (uint64, nvml.Return) { return 0, nvml.ERROR_NOT_SUPPORTED }
	if d := devices(t, server.Reader(), 1)[0]; d.TotalBytes != nil || d.FreeBytes != nil || d.EnergyJoules != nil || d.PowerWatts == nil {
		t.Errorf("got %+v", d)
	}
}

func TestLostGPUsDoNotHideTheOthers(t *testing.T) {
	server := gputest.New(3)
	server.DeviceGetHandleByIndexFunc = func(index int) (nvml.Device, nvml.Return) {
		if index == 0 {
			return nil, nvml.ERROR_UNKNOWN
		}
		return server.Device(index), nvml.SUCCESS
	}
	server.Set(1, func(s *gputest.State) { s.Lost = true })
	kit.Equal(t, "the survivor's index", devices(t, server.Reader(), 1)[0].Index, 2)

	server.Set(2, func(s *gputest.State) { s.Lost = true })
	if _, err := server.Reader().Devices(); !errors.Is(err, nvml.ERROR_GPU_IS_LOST) {
		t.Errorf("with all lost: %v", err)
	}
}

func TestAFailedInitIsTheOnlyCall(t *testing.T) {
	// Any other call on this mock panics.
	library := &mock.Interface{InitFunc: func() nvml.Return { return nvml.ERROR_DRIVER_NOT_LOADED }}
	reader := gpu.FromNVML(library)
	kit.Equal(t, "calls before the first read", len(library.InitCalls()), 0)
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			if _, err := reader.Devices(); !errors.Is(err, nvml.ERROR_DRIVER_NOT_LOADED) {
				t.Errorf("got %v", err)
			}
		})
	}
	readers.Wait()
	kit.Equal(t, "calls", len(library.InitCalls()), 1)
}

func TestTheRealBindingFailsCleanlyWithoutItsLibrary(t *testing.T) {
	_, err := gpu.FromNVML(nvml.New(nvml.WithLibraryPath(t.TempDir() + "/absent.so"))).Devices()
	if err == nil || err.Error() != "no NVIDIA driver: libnvidia-ml.so.1 cannot be loaded" {
		t.Errorf("got %v", err)
	}
}
