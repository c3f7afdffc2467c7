package host

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/prometheus/procfs"
)

// processTree returns root and all its descendants.
func processTree(proc procfs.FS, root int) (procfs.Procs, error) {
	all, err := proc.AllProcs()
	if err != nil {
		return nil, err
	}
	children := map[int]procfs.Procs{}
	for _, p := range all {
		stat, err := p.Stat()
		if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
			continue // The process has exited since the listing.
		}
		if err != nil {
			return nil, fmt.Errorf("process %d: %w", p.PID, err)
		}
		children[stat.PPID] = append(children[stat.PPID], p)
	}
	first, err := proc.Proc(root)
	if err != nil {
		return nil, err
	}
	tree := procfs.Procs{first}
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i].PID]...)
	}
	return tree, nil
}

// residentBytes sums the RSS of root and its descendants. It reads smaps_rollup, which
// walks the page tables, because the counters in status and statm are approximate.
func residentBytes(proc procfs.FS, root int) (int64, error) {
	tree, err := processTree(proc, root)
	if err != nil {
		return 0, err
	}
	var total int64
	for _, p := range tree {
		rollup, err := p.ProcSMapsRollup()
		if err != nil {
			return 0, fmt.Errorf("RSS of process %d: %w", p.PID, err)
		}
		if rollup.Rss == 0 {
			return 0, fmt.Errorf("process %d reports no RSS", p.PID)
		}
		total += int64(rollup.Rss)
	}
	return total, nil
}
