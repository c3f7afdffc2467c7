package cluster

import (
	"cmp"
	"slices"
	"time"
)

// The states of a member, as this router sees it.
const (
	Alive  = "alive"
	Silent = "silent" // it sends no reports, but memberlist has not given it up
	Lost   = "lost"   // it went without saying so: it has died, or is cut off
)

// Status is the cluster as one router sees it.
type Status struct {
	Members []Member // this router first
	// JoinError says why an address of --join gave no member at the last try.
	JoinError string
	Encrypted bool
}

// Member is a router. It has the fields of admin.Member, which says what they mean.
type Member struct {
	Name, Address, Version, State string
	Heard                         *time.Time
	// InSync also says that the load reported for it is from after this router's edits.
	InSync, Hears     bool
	InFlight, Reading int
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
		if !p.heard.IsZero() {
			m.Heard = new(p.heard.UTC())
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
		members = append(members, Member{Name: l.name, Address: address, Version: l.version, State: Lost, Heard: new(l.heard.UTC())})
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
