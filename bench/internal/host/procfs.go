// Package host is the benchmark's view of the machine: it starts processes on a core of
// their own and reads what they use. It builds on macOS too, but works only on Linux.
package host

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// tree returns root and all its descendants, given the /proc file system.
func tree(proc fs.FS, root int) ([]int, error) {
	entries, err := fs.ReadDir(proc, ".")
	if err != nil {
		return nil, err
	}
	children := map[int][]int{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue // not a process
		}
		stat, err := fs.ReadFile(proc, entry.Name()+"/stat")
		if err != nil {
			continue // it has exited since the listing
		}
		parent, err := parentOf(string(stat))
		if err != nil {
			return nil, fmt.Errorf("process %d: %w", pid, err)
		}
		children[parent] = append(children[parent], pid)
	}
	pids := []int{root}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
	}
	return pids, nil
}

// parentOf parses "PID (NAME) STATE PPID ...", where NAME may hold spaces and brackets.
func parentOf(stat string) (int, error) {
	end := strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	if end < 0 || len(fields) < 2 {
		return 0, errors.New("malformed stat file")
	}
	return strconv.Atoi(fields[1])
}

// residentBytes sums the RSS of root and its descendants. It reads smaps_rollup, which
// walks the page tables, because the counters in status and statm are approximate.
func residentBytes(proc fs.FS, root int) (int64, error) {
	pids, err := tree(proc, root)
	if err != nil {
		return 0, err
	}
	var total int64
	for _, pid := range pids {
		rollup, err := fs.ReadFile(proc, strconv.Itoa(pid)+"/smaps_rollup")
		if err != nil {
			return 0, err
		}
		kb, err := strconv.ParseInt(strings.TrimSuffix(field(string(rollup), "Rss"), " kB"), 10, 64)
		if err != nil {
			return 0, fmt.Errorf("RSS of process %d: %w", pid, err)
		}
		total += kb << 10
	}
	return total, nil
}

// field returns the value on the first "name: value" line, or "" if there is none.
func field(text, name string) string {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
