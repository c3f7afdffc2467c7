package launch

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

func bootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

func statusOf(pid int) (s status, err error) {
	process, err := procfs.NewProc(pid)
	if err == nil {
		s, err = statusFrom(process)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
		// With hidepid, another user's process is missing from /proc although it runs.
		if pid <= 0 || !errors.Is(syscall.Kill(pid, 0), syscall.EPERM) {
			return status{}, errNoProcess
		}
	}
	return s, err
}

func statusFrom(process procfs.Proc) (status, error) {
	stat, err := process.Stat()
	// The main thread can end before the others, which then still hold the GPU.
	zombie := stat.State == "X" || stat.State == "Z" && stat.NumThreads <= 1
	return status{pid: stat.PID, parent: stat.PPID, group: stat.PGRP, start: stat.Starttime, zombie: zombie}, err
}

func allProcesses() (all []status, err error) {
	processes, err := procfs.AllProcs()
	for _, process := range processes {
		if s, err := statusFrom(process); err == nil {
			all = append(all, s)
		}
	}
	return all, err
}

// environOf returns the variables that a process started with.
func environOf(pid int) ([]string, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return nil, err
	}
	return process.Environ()
}
