package cluster

import (
	"cmp"
	"slices"
	"time"
)

// These are the states of a member, as this router sees it.
const (
	Alive  = "alive"
	Silent = "silent" // it sends no reports, but memberlist still lists it
	Lost   = "lost"   // it disappeared without leaving: it has died, or is cut off
)

// Status is the cluster as one router sees it.
type Status struct {
	Members []Member `json:"members"` // this router first
	// JoinError says why an address of --join gave no member at the last try.
	JoinError string `json:"join_error"`
	Encrypted bool   `json:"encrypted"`
}

// Member is one router.
type Member struct {
	Name    string     `json:"name"`
	Address string     `json:"address"`
	Version string     `json:"version"`
	State   string     `json:"state"`
	Heard   *time.Time `json:"heard"` // of its last report; null for this router, and before its first
	// InSync says that it has the same added and drained replicas, and that its load is from after those edits.
	InSync   bool `json:"in_sync"`
	Hears    bool `json:"hears"` // this router's reports reach it
	InFlight int  `json:"in_flight"`
	Reading  int  `json:"reading"` // TensorRT-LLM replicas whose events it reads for the cluster
}

// Status describes the members.
func (n *Node) Status() Status {
	digest := n.parts.Fleet.EditsDigest()
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now()
	self := Member{Name: n.name, Address: n.Address().String(), Version: n.options.Version, InSync: true, Hears: true}
	members := []Member{self.alive(n.state)}
	for _, p := range n.peers {
		m := Member{Name: p.name, Address: p.address.String(), Version: p.version, State: Silent}
		if !p.lastReport.IsZero() {
			m.Heard = new(p.lastReport.UTC())
		}
		if p.alive(now) {
			m.InSync, m.Hears = p.state.Digest == digest, p.hears
			m = m.alive(&p.state)
		}
		if !p.state.Leaving {
			members = append(members, m)
		}
	}
	for address, l := range n.lost {
		members = append(members, Member{Name: l.name, Address: address, Version: l.version, State: Lost, Heard: new(l.lastReport.UTC())})
	}
	slices.SortFunc(members[1:], func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return Status{members, n.joinError, n.keyring != nil}
}

func (m Member) alive(s *state) Member {
	m.State, m.Reading = Alive, len(s.Reading)
	for _, load := range s.Loads {
		m.InFlight += load.InFlight
	}
	return m
}
