// Package cluster lets routers share what each cannot see for itself. memberlist finds the members, tells
// when one is lost and encrypts; each router then reports to every other, at a fixed pace.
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
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/metrics"
	"github.com/warmgate/warmgate/routing"
)

const (
	// pace is the time between reports while there is something to say, and heartbeat while there is not.
	pace      = 50 * time.Millisecond
	heartbeat = 500 * time.Millisecond
	// silence is how long a peer's word holds.
	silence = 3 * time.Second
	// streamTimeout bounds one exchange over TCP.
	streamTimeout = 3 * time.Second
	warmUpWait    = 10 * time.Second
	// leaveTimeout bounds each step of leaving.
	leaveTimeout = time.Second
)

// Settings can change while a node runs.
type Settings struct {
	Join []string // HOST:PORT, where port 0 is the node's own
	Keys [][]byte // the first encrypts; with none, the node keeps to loopback
}

// Options say where a node is.
type Options struct {
	Listen, Advertise string
	Version           string
	// Reach, if set, says whether anything may be sent to an address. Tests cut the network with it.
	Reach func(address string) bool
	// Resolver, if set, replaces the system's.
	Resolver *net.Resolver
}

// Parts is the router that a node speaks for.
type Parts struct {
	Fleet   *fleet.Fleet
	Router  *routing.Router
	Metrics *metrics.Cluster
	Log     *slog.Logger
}

// Node is one router's place in a cluster. It is safe for concurrent use.
type Node struct {
	parts     Parts
	options   Options
	name      string
	transport *transport
	keyring   *memberlist.Keyring // nil with no key
	list      *memberlist.Memberlist

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	serial  atomic.Uint64 // numbers links and requests to catch up
	ticking sync.Mutex

	mu         sync.Mutex
	join       []string
	joinError  string
	sought     bool // the first search for peers has ended
	peers      map[string]*peer
	lost       map[string]lostPeer // by address
	state      *state              // the latest; never changed in place
	stopping   bool                // it reads no more events for others
	leaving    bool
	complained time.Time
	turns
}

// Listen takes the node's address. Start must follow, once the fleet and dispatcher are configured.
func Listen(options Options, settings Settings, parts Parts) (*Node, error) {
	n := &Node{
		parts: parts, options: options, name: newName(), join: settings.Join, state: &state{},
		peers: map[string]*peer{}, lost: map[string]lostPeer{}, byEngine: map[uint64]*turn{},
	}
	var err error
	if settings.Keys != nil {
		if n.keyring, err = memberlist.NewKeyring(settings.Keys, settings.Keys[0]); err != nil {
			return nil, err
		}
	}
	n.life, n.end = context.WithCancel(context.Background())
	if n.transport, err = listen(n.life, options, n.keyring == nil, n.listLogger()); err != nil {
		n.end()
		return nil, err
	}
	return n, nil
}

// newName makes a restarted router a new member, so that nothing of its last life is taken for its own.
func newName() string {
	host, _ := os.Hostname() // The suffix alone will do.
	host, _, _ = strings.Cut(host, ".")
	return fmt.Sprintf("%s-%06x", host, rand.N(1<<24))
}

func (n *Node) listLogger() *log.Logger { return log.New(listLog{n.parts}, "", 0) }

// Start joins the others. It waits a while for what they know, so that the router has it before it serves.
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
	sought := make(chan struct{})
	n.running.Go(func() { n.seek(sought) })
	n.running.Go(func() {
		for tick := time.Tick(pace); ; {
			select {
			case <-tick:
				n.tick()
			case <-n.life.Done():
				return
			}
		}
	})
	select {
	case <-sought:
	case <-time.After(firstSearchWait):
	}
	for giveUp := time.Now().Add(warmUpWait); !n.warm() && time.Now().Before(giveUp); {
		pause.For(n.life, pace/5)
	}
	n.tick() // It counts the peers.
}

// warm reports whether every peer that is likely to has sent its past.
func (n *Node) warm() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now()
	for _, p := range n.peers {
		if settled := now.Sub(p.found) > 2*heartbeat; !p.recalled && (!settled || p.alive(now) && p.hears) {
			return false
		}
	}
	return true
}

// Address is where other routers reach this one.
func (n *Node) Address() netip.AddrPort { return n.transport.advertised }

// Configure replaces the settings. A node that has keys keeps having some.
func (n *Node) Configure(s Settings) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.join = s.Join
	if n.keyring != nil && s.Keys != nil {
		rotate(n.keyring, s.Keys)
	}
}

// Stopping hands the engines whose events this router reads to others. It goes on sharing all else.
func (n *Node) Stopping() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stopping = true
}

// Leave sends the last news and a farewell, and stops.
func (n *Node) Leave() {
	n.mu.Lock()
	n.stopping, n.leaving = true, true
	var links []*link
	for _, p := range n.peers {
		links = append(links, p.link)
	}
	n.mu.Unlock()
	n.tick()
	ctx, cancel := context.WithTimeout(n.life, leaveTimeout)
	defer cancel()
	for _, l := range links {
		select {
		case <-l.done:
		case <-ctx.Done():
		}
	}
	_ = n.list.Leave(leaveTimeout) // Those that miss it find out by themselves.
	n.mu.Lock()
	n.end() // Under the lock, so that no link starts after it.
	n.mu.Unlock()
	n.running.Wait()
	_ = n.list.Shutdown() // It never fails.
}
