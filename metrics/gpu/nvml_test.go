//go:build cgo && linux

package gpu

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func run(t *testing.T, env []string, words ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Env = append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", words[0], err, output)
	}
	return string(output)
}

// standIn compiles testdata/nvml.c with the macros given, and returns the library's path.
func standIn(t *testing.T, macros ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "libnvidia-ml.so.1")
	run(t, nil, append([]string{"cc", "-shared", "-fPIC", "-o", path, "testdata/nvml.c"}, macros...)...)
	return path
}

func devices(t *testing.T, reader Reader, want int) []Device {
	t.Helper()
	all, err := reader.Devices()
	if err != nil || len(all) != want {
		t.Fatalf("%d GPUs, want %d: %v", len(all), want, err)
	}
	return all
}

func TestReadingsAreFreshAndInOurUnits(t *testing.T) {
	reader := newNVMLReader(standIn(t, "-DCOUNT=2"))
	devices(t, reader, 2)
	want := Device{
		Index: 1, Name: "Simulated", UUID: "GPU-1", TotalBytes: new(uint64(40 << 30)), FreeBytes: new(uint64(10 << 30)),
		Utilization: new(0.25), PowerWatts: new(71.5), EnergyJoules: new(2 * 5000000.25), Celsius: new(35.0),
		SMClockMHz: new(1410.0), MemoryClockMHz: new(1215.0), Processes: []int{7, 8},
	}
	if got := devices(t, reader, 2)[1]; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAReadingThatTheDriverLacksIsUnknownNotZero(t *testing.T) {
	for _, memory := range []string{"-DMEMORY_STATUS=not_supported", "-DMIB=0"} {
		d := devices(t, newNVMLReader(standIn(t, "-DOLD_DRIVER", memory)), 1)[0]
		if d.TotalBytes != nil || d.FreeBytes != nil || d.EnergyJoules != nil || d.Processes != nil || d.PowerWatts == nil {
			t.Errorf("with %s: got %+v", memory, d)
		}
	}
}

func TestMemoryThatTheHostSharesIsRecognized(t *testing.T) {
	for name, macros := range map[string][]string{
		"a NUMA node":              {"-DNUMA_STATUS=success"},
		"the host's page tables":   {"-DADDRESSING=2"},
		"a GH200 on an old driver": {"-DOLD_DRIVER", `-DNAME="NVIDIA GH200 480GB"`},
	} {
		if !devices(t, newNVMLReader(standIn(t, macros...)), 1)[0].SharesHostMemory {
			t.Errorf("%s was not recognized", name)
		}
	}
}

func TestLostGPUsDoNotHideTheOthers(t *testing.T) {
	if index := devices(t, newNVMLReader(standIn(t, "-DCOUNT=3", "-DLOST=3")), 1)[0].Index; index != 2 {
		t.Errorf("the survivor has the index %d", index)
	}
}

func TestWithoutGPUsTheReasonIsGiven(t *testing.T) {
	for want, file := range map[string]string{
		"absent.so cannot be loaded":                filepath.Join(t.TempDir(), "absent.so"),
		"NVML did not start: Driver Not Loaded (9)": standIn(t, "-DINIT_STATUS=9"),
		"NVML cannot reach GPU 0: GPU is lost (15)": standIn(t, "-DLOST=1"),
	} {
		if _, err := newNVMLReader(file).Devices(); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAProgramRunsWithItsSymbolsBoundAtStart(t *testing.T) {
	driver := "LD_LIBRARY_PATH=" + filepath.Dir(standIn(t))
	for _, binding := range []string{"lazy", "now"} {
		program := filepath.Join(t.TempDir(), "devices")
		run(t, nil, "go", "build", "-buildvcs=false", "-ldflags=-extldflags=-Wl,-z,"+binding, "-o", program, "./testdata/devices")
		run(t, []string{"LD_BIND_NOW=1"}, program)
		if got := run(t, []string{"LD_BIND_NOW=1", driver}, program); got != "Simulated 40GiB\n" {
			t.Errorf("linked with -z %s: %s", binding, got)
		}
	}
}
