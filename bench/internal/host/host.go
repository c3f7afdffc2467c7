// Package host is the benchmark's view of the machine: it starts processes on a core of
// their own and reads what they use. It builds on macOS too, but works only on Linux.
package host

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// Host is a machine divided between the process under test and this one.
type Host struct {
	proc     procfs.FS
	cpuModel string // empty if /proc/cpuinfo names none
	reserved int    // the core of the process under test
	others   []int  // the cores of this process
}

// String describes the hardware and how it is divided.
func (h *Host) String() string {
	kernel, _ := h.proc.SysctlStrings("kernel.osrelease") // The report can do without it.
	return fmt.Sprintf("%s, Linux %s; proxy on core %d, backend and client on %v",
		cmp.Or(h.cpuModel, runtime.GOARCH), strings.Join(kernel, " "), h.reserved, h.others)
}

// OwnCores is the number of cores left to this process.
func (h *Host) OwnCores() int { return len(h.others) }

// OwnCPU is the user and system time that this process, without its children, has used.
func OwnCPU() (time.Duration, error) { return cpuTime(os.Getpid()) }
