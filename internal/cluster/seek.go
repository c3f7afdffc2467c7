package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/warmgate/warmgate/internal/pause"
)

const (
	searchGap       = time.Second
	firstSearchWait = 2 * time.Second
	lookupTimeout   = 5 * time.Second
	// maxSought bounds the addresses that one name gives.
	maxSought = 256
)

// seek keeps looking for the routers that are not members. memberlist gives up on one after half a
// minute, so this is what heals a longer partition.
func (n *Node) seek(sought chan<- struct{}) {
	for first := true; n.life.Err() == nil; first = false {
		problem := ""
		if err := n.search(); err != nil {
			problem = fmt.Sprintf("%.300s", err)
		}
		n.mu.Lock()
		if problem != "" && n.joinError == "" && n.life.Err() == nil {
			n.parts.Log.Warn("cannot join a router; trying on", "error", problem)
		}
		n.joinError, n.sought = problem, true
		n.mu.Unlock()
		if first {
			close(sought)
		}
		pause.For(n.life, searchGap)
	}
}

// search returns the first failure to reach an address of --join. The status tells of lost peers by itself.
func (n *Node) search() error {
	n.mu.Lock()
	names, lost := n.join, slices.Collect(maps.Keys(n.lost))
	n.mu.Unlock()
	failures := make([]error, len(names))
	var searches sync.WaitGroup
	for i, name := range names {
		searches.Go(func() {
			addresses, err := n.resolve(name)
			failures[i] = cmp.Or(err, n.meet(addresses))
		})
	}
	for _, address := range lost {
		searches.Go(func() {
			err := n.meet([]string{address})
			n.mu.Lock()
			defer n.mu.Unlock()
			if l, still := n.lost[address]; still {
				l.dead = err != nil && strings.Contains(err.Error(), syscall.ECONNREFUSED.Error()) // memberlist wraps no error.
				n.lost[address] = l
			}
		})
	}
	searches.Wait()
	return cmp.Or(failures...)
}

func (n *Node) resolve(name string) (addresses []string, err error) {
	host, port, _ := net.SplitHostPort(name)
	if port == "0" {
		port = strconv.Itoa(int(n.Address().Port()))
	}
	ctx, cancel := context.WithTimeout(n.life, lookupTimeout)
	defer cancel()
	ips, err := n.options.Resolver.LookupNetIP(ctx, "ip", host)
	// A name with both families gives each router twice, and it may listen on only one.
	ownFamily := func(ip netip.Addr) bool { return ip.Unmap().Is4() == n.Address().Addr().Is4() }
	mixed := slices.ContainsFunc(ips, ownFamily)
	for _, ip := range ips[:min(len(ips), maxSought)] {
		if !mixed || ownFamily(ip) {
			addresses = append(addresses, net.JoinHostPort(ip.Unmap().String(), port))
		}
	}
	return addresses, err
}

// meet joins those of the addresses at which there is no member, all at once.
func (n *Node) meet(addresses []string) error {
	failures := make([]error, len(addresses))
	var meetings sync.WaitGroup
	for i, address := range addresses {
		if !n.hasMemberAt(address) {
			meetings.Go(func() {
				if _, err := n.list.Join([]string{address}); err != nil {
					failures[i] = explain(err)
				}
			})
		}
	}
	meetings.Wait()
	return cmp.Or(failures...)
}

func (n *Node) hasMemberAt(address string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now()
	for _, p := range n.peers {
		if p.address.String() == address && (p.alive(now) || p.expected(now)) {
			return true
		}
	}
	return n.leaving || address == n.Address().String()
}

func explain(err error) error {
	err = cmp.Or(errors.Unwrap(err), err) // The one error in memberlist's list of them.
	switch text := err.Error(); {
	case strings.Contains(text, "crypt"):
		return fmt.Errorf("%w; give every router the same cluster key, and join its cluster port", err)
	case strings.Contains(text, "msgType"):
		return fmt.Errorf("%w; that is not a router's cluster port", err)
	default:
		return err
	}
}
