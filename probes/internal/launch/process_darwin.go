package launch

import (
	"strings"

	"golang.org/x/sys/unix"
)

func bootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }

func statusOf(pid int) (status, error) {
	found, err := unix.SysctlKinfoProcSlice("kern.proc.pid", pid)
	if err != nil {
		return status{}, err
	}
	if len(found) == 0 {
		return status{}, errNoProcess
	}
	return statusFrom(&found[0]), nil
}

func statusFrom(k *unix.KinfoProc) status {
	const zombie = 5 // SZOMB in sys/proc.h
	return status{
		pid: int(k.Proc.P_pid), parent: int(k.Eproc.Ppid), group: int(k.Eproc.Pgid),
		start: uint64(k.Proc.P_starttime.Nano()), zombie: k.Proc.P_stat == zombie,
	}
}

func allProcesses() (all []status, err error) {
	found, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range found {
		all = append(all, statusFrom(&found[i]))
	}
	return all, err
}

// environOf returns the arguments and variables that a process started with.
func environOf(pid int) ([]string, error) {
	raw, err := unix.SysctlRaw("kern.procargs2", pid)
	return strings.Split(string(raw), "\x00"), err
}
