package host

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"time"
)

var procFS = os.DirFS("/proc")

// Host is a machine divided between the process under test and this one.
type Host struct {
	reserved int   // the core of the process under test
	others   []int // the cores of this process
}

// String describes the hardware and how it is divided.
func (h *Host) String() string {
	// Both files only decorate the report, so a missing one is not an error.
	cpuinfo, _ := fs.ReadFile(procFS, "cpuinfo")
	kernel, _ := fs.ReadFile(procFS, "sys/kernel/osrelease")
	return fmt.Sprintf("%s, Linux %s; proxy on core %d, backend and client on %v",
		cmp.Or(field(string(cpuinfo), "model name"), runtime.GOARCH),
		strings.TrimSpace(string(kernel)), h.reserved, h.others)
}

// OwnCores is the number of cores left to this process.
func (h *Host) OwnCores() int { return len(h.others) }

// OwnCPU is the user and system time that this process, without its children, has used.
func OwnCPU() (time.Duration, error) { return cpuTime(os.Getpid()) }
