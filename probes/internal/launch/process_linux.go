package launch

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

func bootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

func statusOf(pid int) (status, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
		// With hidepid, another user's process is missing from /proc although it runs.
		if pid <= 0 || !errors.Is(syscall.Kill(pid, 0), syscall.EPERM) {
			return status{}, errNoProcess
		}
	}
	if err != nil {
		return status{}, err
	}
	// See proc_pid_stat(5). The name before these fields may hold spaces and brackets.
	const state, parent, group, threads, start = 0, 1, 2, 17, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= start {
		return status{}, fmt.Errorf("/proc/%d/stat is too short", pid)
	}
	// The main thread can end before the others, which then still hold the GPU.
	s := status{pid: pid, zombie: fields[state] == "X" || fields[state] == "Z" && (fields[threads] == "1" || fields[threads] == "0")}
	_, err = fmt.Sscan(fields[parent]+" "+fields[group]+" "+fields[start], &s.parent, &s.group, &s.start)
	return s, err
}

func allProcesses() (all []status, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if s, err := statusOf(pid); err == nil {
				all = append(all, s)
			}
		}
	}
	return all, err
}

// environOf returns the variables that a process started with, each ended by a NUL.
func environOf(pid int) ([]byte, error) { return os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)) }
