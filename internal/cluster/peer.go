package cluster

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/warmgate/warmgate/routing"
)

// A peer that disappears without leaving may only be cut off, so up to maxLost of them are retried for lostRetention.
const (
	lostRetention = time.Hour
	maxLost       = 64
)

// peer is another router, for as long as memberlist lists it as a member.
type peer struct {
	name     string
	address  netip.AddrPort
	joinedAt time.Time
	link     *link

	receiving sync.Mutex // taken before Node.mu
	load      routing.PeerLoad

	// These fields are guarded by Node.mu.
	lastReport          time.Time // zero before its first report
	version             string
	state               state
	loaded              bool // its load counts
	gone                bool
	hears, snapshotDone bool // as its last report says

	theirLink, theirNumber uint64 // of its last report
	missed, theyMissed     uint64 // each side's last request for a snapshot
}

func (p *peer) alive(now time.Time) bool {
	return !p.gone && !p.state.Leaving && now.Sub(p.lastReport) < peerTimeout
}

// justJoined reports whether p has joined so recently that its first report is still due.
func (p *peer) justJoined(now time.Time) bool {
	return p.lastReport.IsZero() && now.Sub(p.joinedAt) < peerTimeout
}

type lostPeer struct {
	name, version    string
	lastReport, lost time.Time
	dead             bool // its host refuses connections, so it is not just cut off
}

func (n *Node) addPeer(name string, address netip.AddrPort) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if address == n.Address() || n.peers[name] != nil || n.ctx.Err() != nil {
		return
	}
	ctx, stop := context.WithCancel(n.ctx)
	p := &peer{name: name, address: address, joinedAt: time.Now(), link: &link{
		id: n.serial.Add(1), needsSnapshot: true, wake: make(chan struct{}, 1), stop: stop, done: make(chan struct{}),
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
	// A peer that never reported is not listed, because memberlist also gossips about routers that died long ago.
	if !p.lastReport.IsZero() && len(n.lost) < maxLost {
		n.lost[p.address.String()] = lostPeer{name: name, version: p.version, lastReport: p.lastReport, lost: time.Now()}
	}
	n.parts.Log.Warn("router lost", "router", name, "address", p.address)
}

// removePeer ends a peer's link, which drops its load. The caller holds n.mu, as for the rest of this file.
func (n *Node) removePeer(p *peer) {
	p.gone = true
	p.link.stop()
	delete(n.peers, p.name)
}

// removeReplaced forgets any other router at p's address. p has just reported from there, so it has replaced them.
func (n *Node) removeReplaced(p *peer) {
	delete(n.lost, p.address.String())
	for _, other := range n.peers {
		if other != p && other.address == p.address && !p.state.Leaving {
			n.removePeer(other)
			n.parts.Log.Info("router restarted", "router", other.name, "as", p.name)
		}
	}
}
