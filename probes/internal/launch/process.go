package launch

import (
	"errors"
	"fmt"
	"os"
	"sync"
)

// Process identifies one process permanently, although its id will be reused.
type Process struct {
	Host  string `json:"host"`
	Boot  string `json:"boot"`
	PID   int    `json:"pid"`
	Start uint64 `json:"start"` // in the system's own units
}

// Self returns this process.
func Self() (Process, error) { return self() }

var self = sync.OnceValues(func() (Process, error) {
	host, hostErr := os.Hostname()
	boot, bootErr := bootID()
	s, statusErr := statusOf(os.Getpid())
	if err := errors.Join(hostErr, bootErr, statusErr); err != nil {
		return Process{}, fmt.Errorf("identify this process: %w", err)
	}
	return Process{host, boot, s.pid, s.start}, nil
})

func identify(pid int) (Process, error) {
	p, err := Self()
	if err != nil {
		return Process{}, err
	}
	s, err := statusOf(pid)
	if err != nil {
		return Process{}, fmt.Errorf("identify process %d: %w", pid, err)
	}
	p.PID, p.Start = pid, s.start
	return p, nil
}

// Alive reports whether p still runs. That is not known of a process on another host.
func (p Process) Alive() (alive, known bool) {
	me, err := Self()
	if err != nil || p.Host != me.Host {
		return false, false
	}
	if p.Boot != me.Boot {
		return false, true
	}
	s, err := statusOf(p.PID)
	if err != nil {
		return false, errors.Is(err, errNoProcess)
	}
	return s.start == p.Start && !s.zombie, true
}

// Dead reports whether p is known to have ended.
func (p Process) Dead() bool {
	alive, known := p.Alive()
	return known && !alive
}

// status is what the operating system reports about a process.
type status struct {
	pid, parent, group int
	start              uint64
	zombie             bool
}

var errNoProcess = errors.New("no such process")
