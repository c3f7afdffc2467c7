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

// markVariables are inherited by all of a worker's processes, and tell them when their leader cannot.
func markVariables(unique string) []string {
	// Engines rename their processes with setproctitle, which would otherwise write over the variables.
	return []string{markVariable + "=" + unique, "SPT_NOENV=1"}
}

// A group is the process group of one worker, in this boot.
type group struct {
	leader Process // zero if the owner died between the fork and its record
	unique string
	// proven are processes that were seen in it while it was known to be ours.
	proven []status
}

// members returns its live processes. There are none if its id has passed to another group.
func (g *group) members() ([]status, error) {
	all, err := allProcesses()
	if err != nil {
		return nil, err
	}
	if g.leader.PID == 0 && !g.findLeader(all) {
		return nil, nil
	}
	members := slices.DeleteFunc(all, func(s status) bool { return s.group != g.leader.PID || s.zombie })
	// An id is not used again while a process or a group has it. So the leader settles the matter, even as
	// a zombie. Without one, the group may be that of a later leader that has gone too.
	if leader, err := statusOf(g.leader.PID); err == nil {
		if leader.start != g.leader.Start {
			return nil, nil
		}
	} else if !slices.ContainsFunc(members, g.vouches) {
		return nil, nil
	}
	g.proven = members
	return members, nil
}

func (g *group) vouches(s status) bool {
	seen := slices.ContainsFunc(g.proven, func(p status) bool { return p.pid == s.pid && p.start == s.start })
	return seen || s.start >= g.leader.Start && g.marks(s)
}

func (g *group) marks(s status) bool {
	environ, _ := environOf(s.pid) // A process whose environment cannot be read is not ours.
	return slices.Contains(environ, markVariable+"="+g.unique)
}

// findLeader takes the group of the first marked process. Its descendants may have formed others.
func (g *group) findLeader(all []status) bool {
	marked := slices.DeleteFunc(slices.Clone(all), func(s status) bool { return s.group <= 1 || !g.marks(s) })
	if len(marked) == 0 {
		return false
	}
	first := slices.MinFunc(marked, func(a, b status) int { return cmp.Or(cmp.Compare(a.start, b.start), a.pid-b.pid) })
	g.leader.PID, g.leader.Start = first.group, first.start
	return true
}

// stop returns an error if the group may live on.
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
