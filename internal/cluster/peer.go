package cluster

import (
	"context"
	"maps"
	"net/netip"
	"sync"
	"time"

	"github.com/warmgate/warmgate/routing"
)

// A peer that went with no farewell may only be cut off. Up to maxLost are sought for lostLife.
const (
	lostLife = time.Hour
	maxLost  = 64
)

// peer is another router, for as long as memberlist takes it to be there.
type peer struct {
	name    string
	address netip.AddrPort
	found   time.Time
	link    *link

	receiving sync.Mutex // taken before Node.mu
	load      routing.PeerLoad

	// Guarded by Node.mu.
	heard           time.Time // zero before its first report
	version         string
	state           state
	loaded          bool // its load counts
	gone            bool
	hears, recalled bool // as its last report says

	theirLink, theirNumber uint64 // of its last report
	missed, theyMissed     uint64 // each side's last request to catch up
}

func (p *peer) alive(now time.Time) bool {
	return !p.gone && !p.state.Leaving && now.Sub(p.heard) < silence
}

// expected reports whether p has only just been found, and has yet to speak.
func (p *peer) expected(now time.Time) bool { return p.heard.IsZero() && now.Sub(p.found) < silence }

type lostPeer struct {
	name, version string
	heard, lost   time.Time
	dead          bool // its host refuses connections, so it is not just cut off
}

func (n *Node) addPeer(name string, address netip.AddrPort) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if address == n.Address() || n.peers[name] != nil || n.life.Err() != nil {
		return
	}
	ctx, stop := context.WithCancel(n.life)
	p := &peer{name: name, address: address, found: time.Now(), link: &link{
		id: n.serial.Add(1), owed: true, wake: make(chan struct{}, 1), stop: stop, done: make(chan struct{}),
	}}
	n.peers[name] = p
	if n.lost[address.String()].name == name {
		delete(n.lost, address.String())
	}
	n.running.Go(func() { n.runLink(ctx, p) })
	n.parts.Log.Info("router joined", "router", name, "address", address)
}

func (n *Node) losePeer(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.peers[name]
	if p == nil {
		return
	}
	n.removePeer(p)
	if p.state.Leaving {
		n.parts.Log.Info("router left", "router", name)
		return
	}
	// memberlist passes on routers that were dead before this one started.
	if !p.heard.IsZero() && len(n.lost) < maxLost {
		n.lost[p.address.String()] = lostPeer{name: name, version: p.version, heard: p.heard, lost: time.Now()}
	}
	n.parts.Log.Warn("router lost", "router", name, "address", p.address)
}

// removePeer ends a peer's link, which drops its load. The caller holds n.mu, as for the rest of this file.
func (n *Node) removePeer(p *peer) {
	p.gone = true
	p.link.stop()
	delete(n.peers, p.name)
}

// replaceAt forgets the routers that had the address from which p has just spoken.
func (n *Node) replaceAt(p *peer) {
	delete(n.lost, p.address.String())
	for _, other := range n.peers {
		if other != p && other.address == p.address && !p.state.Leaving {
			n.removePeer(other)
			n.parts.Log.Info("router restarted", "router", other.name, "as", p.name)
		}
	}
}

func (n *Node) forgetLost(now time.Time) {
	maps.DeleteFunc(n.lost, func(_ string, l lostPeer) bool { return now.Sub(l.lost) > lostLife })
}
