package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"
)

// portTries allows for a free TCP port whose number is taken for UDP.
const portTries = 10

var errKeyless = errors.New("without a key, gossip keeps to loopback")

// transport wraps memberlist's, so that messages arrive in order and connections close when the node stops.
type transport struct {
	memberlist.Transport
	ctx        context.Context
	advertised netip.AddrPort
	keyless    bool
	reach      func(string) bool
}

func listen(ctx context.Context, options Options, keyless bool, logger *log.Logger) (*transport, error) {
	bind, err := resolveOwn(options.Listen)
	if err != nil {
		return nil, err
	}
	config := &memberlist.NetTransportConfig{BindAddrs: []string{bind.Addr().String()}, BindPort: int(bind.Port()), Logger: logger}
	inner, err := memberlist.NewNetTransport(config)
	for try := 1; err != nil && bind.Port() == 0 && try < portTries; try++ {
		inner, err = memberlist.NewNetTransport(config)
	}
	if err != nil {
		return nil, err
	}
	t := &transport{Transport: inner, ctx: ctx, keyless: keyless, reach: options.Reach}
	if t.advertised, err = advertised(inner, options.Advertise); err != nil {
		return nil, errors.Join(fmt.Errorf("set --cluster-advertise to the address at which other routers reach this one: %w", err), inner.Shutdown())
	}
	return t, nil
}

func resolveOwn(address string) (netip.AddrPort, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return netip.AddrPort{}, err
	}
	ip := resolved.AddrPort().Addr().Unmap()
	if !ip.IsValid() || ip.IsUnspecified() {
		ip = netip.IPv4Unspecified() // Go listens on both families for this address.
	}
	return netip.AddrPortFrom(ip, uint16(resolved.Port)), nil
}

func advertised(inner *memberlist.NetTransport, given string) (netip.AddrPort, error) {
	port := uint16(inner.GetAutoBindPort())
	if given != "" {
		address, err := resolveOwn(given)
		return netip.AddrPortFrom(address.Addr(), cmp.Or(address.Port(), port)), err
	}
	ip, _, err := inner.FinalAdvertiseAddr("", 0)
	address, _ := netip.AddrFromSlice(ip)
	return netip.AddrPortFrom(address.Unmap(), port), err
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.advertised.Addr().AsSlice(), int(t.advertised.Port()), nil
}

func (t *transport) allow(address string) error {
	if to, err := netip.ParseAddrPort(address); t.keyless && (err != nil || !to.Addr().IsLoopback()) {
		return errKeyless
	}
	if t.reach != nil && !t.reach(address) {
		return errors.New("unreachable")
	}
	return nil
}

func (t *transport) WriteTo(packet []byte, address string) (time.Time, error) {
	if t.allow(address) != nil {
		return time.Now(), nil // An error would stop memberlist from suspecting the peer.
	}
	return t.Transport.WriteTo(packet, address)
}

func (t *transport) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	if err := t.allow(address); err != nil {
		return nil, err
	}
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(t.ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(timeout)) // memberlist sets no deadline when it sends a report.
	return stream{conn.(*net.TCPConn), context.AfterFunc(t.ctx, func() { _ = conn.Close() })}, nil
}

type stream struct {
	*net.TCPConn
	stopAfterFunc func() bool
}

// Close waits for the peer to close, which it does once it has dealt with the message.
// Each message has a connection of its own, so the next could otherwise overtake it.
func (s stream) Close() error {
	defer s.stopAfterFunc()
	if s.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, s.TCPConn)
	}
	return s.TCPConn.Close()
}
