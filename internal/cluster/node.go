// Package cluster shares load, drains, sketches, sessions, stored responses and tenants' use between routers.
// memberlist finds the members, detects lost ones and encrypts the traffic. Each router then sends every other a report at a fixed
// interval. A report holds the router's state, and a delta of what has happened since the last report. A peer that
// is new, or has missed a delta, is also sent a snapshot.
package cluster

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/metrics"
	"github.com/warmgate/warmgate/routing"
)

const (
	// reportInterval is the time between reports while anything changes, and heartbeatInterval while nothing does.
	reportInterval    = 50 * time.Millisecond
	heartbeatInterval = 500 * time.Millisecond
	// peerTimeout is how long a peer counts as alive after its last report.
	peerTimeout = 3 * time.Second
	// streamTimeout bounds one exchange over TCP.
	streamTimeout = 3 * time.Second
	// snapshotWait bounds how long a starting router waits for its peers' snapshots.
	snapshotWait = 10 * time.Second
	// leaveTimeout bounds each step of leaving.
	leaveTimeout = time.Second
)

// Settings can change while a node runs.
type Settings struct {
	Join []string // HOST:PORT, where port 0 is the node's own
	Keys [][]byte // the first encrypts; with none, the node gossips only on loopback
}

// Options are fixed for as long as a node runs.
type Options struct {
	Listen, Advertise string
	Version           string
	// Reach, if set, says whether anything may be sent to an address. Tests cut the network with it.
	Reach func(address string) bool
	// Resolver, if set, replaces the system's.
	Resolver *net.Resolver
}

// Parts are the components of the router that a node reads and updates.
type Parts struct {
	Fleet   *fleet.Fleet
	Router  *routing.Router
	Metrics *metrics.Cluster
	Log     *slog.Logger
}

// Node is one router's membership of a cluster. It is safe for concurrent use.
type Node struct {
	parts     Parts
	options   Options
	name      string
	transport *transport
	keyring   *memberlist.Keyring // nil with no key
	list      *memberlist.Memberlist

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	serial  atomic.Uint64 // numbers links and requests for snapshots
	ticking sync.Mutex

	mu          sync.Mutex
	join        []string
	joinError   string
	joinTried   bool // the first attempt to join has ended
	peers       map[string]*peer
	lost        map[string]lostPeer // by address
	state       *state              // the latest; never changed in place
	stopping    bool                // this router no longer offers to read events
	leaving     bool
	lastDropLog time.Time
	elections
}

// Listen takes the node's address. Start must follow, once the fleet and the router are configured.
func Listen(options Options, settings Settings, parts Parts) (*Node, error) {
	n := &Node{
		parts: parts, options: options, name: newName(), join: settings.Join, state: &state{},
		peers: map[string]*peer{}, lost: map[string]lostPeer{}, byEngine: map[uint64]*election{},
	}
	var err error
	if settings.Keys != nil {
		if n.keyring, err = memberlist.NewKeyring(settings.Keys, settings.Keys[0]); err != nil {
			return nil, err
		}
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	if n.transport, err = listen(n.ctx, options, n.keyring == nil, n.listLogger()); err != nil {
		n.cancel()
		return nil, err
	}
	return n, nil
}

// newName has a random suffix, so that peers do not confuse a restarted router with its previous process.
func newName() string {
	host, _ := os.Hostname() // The suffix alone will do.
	host, _, _ = strings.Cut(host, ".")
	return fmt.Sprintf("%s-%06x", host, rand.N(1<<24))
}

func (n *Node) listLogger() *log.Logger { return log.New(memberlistLog{n.parts}, "", 0) }

// Start joins the cluster. It waits a while for the peers' snapshots, so that the router has them before it serves.
func (n *Node) Start() {
	config := memberlist.DefaultLANConfig()
	config.Name, config.Label, config.Keyring = n.name, "warmgate", n.keyring
	config.Transport, config.Logger, config.TCPTimeout = n.transport, n.listLogger(), streamTimeout
	config.Delegate, config.Events = delegate{n}, delegate{n}
	config.EnableCompression = false // Reports are mostly hashes.
	n.tick()
	var err error
	if n.list, err = memberlist.Create(config); err != nil {
		panic(err) // Listen has done all that can fail.
	}
	n.parts.Log.Info("gossiping", "name", n.name, "address", n.Address(), "encrypted", n.keyring != nil)
	n.running.Go(n.keepJoining)
	n.running.Go(func() {
		for tick := time.Tick(reportInterval); ; {
			select {
			case <-tick:
				n.tick()
			case <-n.ctx.Done():
				return
			}
		}
	})
	n.waitUntil(firstJoinWait, func() bool { return n.joinTried })
	n.waitUntil(snapshotWait, n.hasSnapshots)
	n.tick() // The router learns how many peers it has.
}

// waitUntil polls done, with n.mu held, until it reports true or the timeout has passed.
func (n *Node) waitUntil(timeout time.Duration, done func() bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for deadline := time.Now().Add(timeout); !done() && time.Now().Before(deadline); {
		n.mu.Unlock()
		time.Sleep(reportInterval / 5)
		n.mu.Lock()
	}
}

// hasSnapshots reports whether every peer has sent its snapshot, apart from those that reports do not reach.
func (n *Node) hasSnapshots() bool {
	now := time.Now()
	for _, p := range n.peers {
		isNew := now.Sub(p.joinedAt) <= 2*heartbeatInterval
		if !p.snapshotDone && (isNew || p.alive(now) && p.hears) {
			return false
		}
	}
	return true
}

// Address is where other routers reach this one.
func (n *Node) Address() netip.AddrPort { return n.transport.advertised }

// Configure replaces the settings. It can rotate the keys, but cannot turn encryption on or off.
func (n *Node) Configure(s Settings) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.join = s.Join
	if n.keyring != nil && s.Keys != nil {
		rotate(n.keyring, s.Keys)
	}
}

// Stopping lets other routers take over the engines whose events this one reads. Everything else is still shared.
func (n *Node) Stopping() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stopping = true
}

// Leave sends each peer a last report, which says that this router is leaving, and stops the node.
func (n *Node) Leave() {
	n.mu.Lock()
	n.stopping, n.leaving = true, true
	var links []*link
	for _, p := range n.peers {
		links = append(links, p.link)
	}
	n.mu.Unlock()
	n.tick()
	ctx, cancel := context.WithTimeout(n.ctx, leaveTimeout)
	defer cancel()
	for _, l := range links {
		select {
		case <-l.done:
		case <-ctx.Done():
		}
	}
	_ = n.list.Leave(leaveTimeout) // Peers that miss this message detect the loss by themselves.
	n.mu.Lock()
	n.cancel() // The lock ensures that no link starts after this.
	n.mu.Unlock()
	n.running.Wait()
	_ = n.list.Shutdown() // It never fails.
}
