package discovery

import (
	"time"

	"github.com/warmgate/warmgate/internal/config"
)

// Status describes a look-up to an operator.
type Status struct {
	Lookup   string      `json:"lookup"`
	Role     config.Role `json:"role"`
	Up       bool        `json:"up"`
	Reason   string      `json:"reason"`    // why it is not up
	Since    time.Time   `json:"since"`     // when Up or Reason last changed
	Replicas int         `json:"replicas"`  // given to the fleet; while it is down, from its last good list
	NotReady int         `json:"not_ready"` // pods that are left out until Kubernetes calls them ready
}

// Status describes every look-up, oldest first.
func (d *Discoverer) Status() []Status {
	d.mu.Lock()
	defer d.mu.Unlock()
	all := make([]Status, len(d.lookups))
	for i, l := range d.lookups {
		all[i] = l.status()
	}
	return all
}

func (l *lookup) status() Status {
	s := Status{Lookup: l.String(), Role: l.Each.Role, Reason: l.failure, Since: l.since.UTC(), Replicas: l.replicas}
	if !l.answered {
		s.Reason = "no answer yet"
	}
	s.Up = s.Reason == ""
	for _, e := range l.endpoints {
		if e.notReady {
			s.NotReady++
		}
	}
	return s
}
