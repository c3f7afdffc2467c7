package launch

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/warmgate/warmgate/internal/pause"
)

// killWait allows for a process that is deep in the GPU's driver.
const killWait = time.Minute

const markVariable = "LAUNCHED_BY_WARMGATE"

// markVariables are inherited by all of a worker's processes, and identify them once their leader has gone.
func markVariables(unique string) []string {
	// Engines rename their processes with setproctitle, which would otherwise write over the variables.
	return []string{markVariable + "=" + unique, "SPT_NOENV=1"}
}

// A group is the process group of one worker, in this boot.
type group struct {
	leader Process // zero if the owner died after the fork and before recording it
	unique string
	// verified are the processes that were seen in the group while it was known to be ours.
	verified []status
}

// members returns the group's live processes. It returns none if the id now belongs to another group.
func (g *group) members() ([]status, error) {
	all, err := allProcesses()
	if err != nil {
		return nil, err
	}
	if g.leader.PID == 0 && !g.findLeader(all) {
		return nil, nil
	}
	members := slices.DeleteFunc(all, func(s status) bool { return s.group != g.leader.PID || s.zombie })
	// An id is not reused while a process or a group has it, so the leader's start time proves whose group this is,
	// even if the leader is a zombie. Without a leader, the id may have been reused by one that has exited too.
	if leader, err := statusOf(g.leader.PID); err == nil {
		if leader.start != g.leader.Start {
			return nil, nil
		}
	} else if !slices.ContainsFunc(members, g.owns) {
		return nil, nil
	}
	g.verified = members
	return members, nil
}

// owns reports whether s is provably one of this worker's processes.
func (g *group) owns(s status) bool {
	seen := slices.ContainsFunc(g.verified, func(p status) bool { return p.pid == s.pid && p.start == s.start })
	return seen || s.start >= g.leader.Start && g.isMarked(s)
}

func (g *group) isMarked(s status) bool {
	environ, _ := environOf(s.pid) // A process whose environment cannot be read is not ours.
	return slices.Contains(environ, markVariable+"="+g.unique)
}

// findLeader adopts the group of the oldest marked process, since its descendants may have formed other groups.
func (g *group) findLeader(all []status) bool {
	marked := slices.DeleteFunc(slices.Clone(all), func(s status) bool { return s.group <= 1 || !g.isMarked(s) })
	if len(marked) == 0 {
		return false
	}
	first := slices.MinFunc(marked, func(a, b status) int { return cmp.Or(cmp.Compare(a.start, b.start), a.pid-b.pid) })
	g.leader.PID, g.leader.Start = first.group, first.start
	return true
}

// stop sends SIGTERM and, after grace, SIGKILL. It returns an error if the group may still be running.
func (g *group) stop(grace time.Duration) error {
	if gone, err := g.signal(syscall.SIGTERM, grace); gone || err != nil {
		return err
	}
	if gone, err := g.signal(syscall.SIGKILL, killWait); gone || err != nil {
		return err
	}
	return fmt.Errorf("process group %d outlived SIGKILL", g.leader.PID)
}

// signal sends one signal to the group, and waits up to timeout for all its members to exit.
func (g *group) signal(signal syscall.Signal, timeout time.Duration) (gone bool, err error) {
	deadline := time.Now().Add(timeout)
	backoff := pause.Backoff{Min: 5 * time.Millisecond, Max: 4 * pollInterval}
	for sent := false; !sent || time.Now().Before(deadline); sent = true {
		members, err := g.members()
		if err != nil || len(members) == 0 {
			return err == nil, err
		}
		if !sent {
			_ = syscall.Kill(-g.leader.PID, signal) // The next list of members shows whether it worked.
		}
		time.Sleep(backoff.Next())
	}
	return false, nil
}
