package sim

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
)

// portAttempts is how often to look for a run of free ports.
const portAttempts = 32

// ports is a listener for each rank, on consecutive ports. It is empty for a socket that is off.
type ports []net.Listener

// EventsAddr returns the host and port of rank 0's PUB socket, or "" if there is none.
func (e *Engine) EventsAddr() string { return e.eventPorts.addr(0) }

// ReplayAddr returns the host and port of rank 0's replay socket, or "" if there is none.
func (e *Engine) ReplayAddr() string { return e.replayPorts.addr(0) }

// Subscribers counts the connections, over all ranks, that the next event would be sent to.
// TensorRT-LLM's drain has none: there, each rank counts one from the first drain on.
func (e *Engine) Subscribers() (n int) {
	for _, s := range e.ranks {
		if s.events.sink != nil {
			n += s.events.sink.subscriberCount()
		}
	}
	return n
}

// listenForEvents opens the ZeroMQ ports. If it fails, the caller closes those that it has opened.
func (e *Engine) listenForEvents() (err error) {
	if !e.cfg.Events || e.eventFormat() == nil {
		return nil
	}
	free := net.JoinHostPort(hostOf(e.addr), "0")
	var hosts []string
	for rank := 0; len(e.cfg.Nodes) > 0 && rank < e.cfg.Ranks; rank++ {
		hosts = append(hosts, e.cfg.Nodes[e.cfg.nodeOf(rank)])
	}
	if e.eventPorts, err = listenConsecutive(cmp.Or(e.cfg.EventsAddr, free), e.cfg.Ranks, hosts...); err != nil {
		return fmt.Errorf("events: %w", err)
	}
	if e.cfg.NoReplay {
		return nil
	}
	if e.replayPorts, err = listenConsecutive(cmp.Or(e.cfg.ReplayAddr, free), e.cfg.Ranks, hosts...); err != nil {
		return fmt.Errorf("replay: %w", err)
	}
	return nil
}

// eventFormat is nil if the events are drained over HTTP.
func (e *Engine) eventFormat() eventFormat {
	if e.dialect.eventFormat == nil && e.cfg.StreamEvents {
		return trtllmStreamedEvent
	}
	return e.dialect.eventFormat
}

// openEventSink returns the sink for a rank's events, or nil if events are off.
func (e *Engine) openEventSink(rank int) eventSink {
	switch {
	case !e.cfg.Events:
		return nil
	case e.eventFormat() == nil:
		return &eventBuffer{cfg: e.cfg, rank: rank}
	}
	p := &publisher{cfg: e.cfg, rank: rank, format: e.eventFormat(), subscribers: make(map[chan []byte]bool)}
	e.goroutines.Go(func() { e.accept(e.eventPorts[rank], p.serveSubscriber) })
	if e.replayPorts != nil {
		e.goroutines.Go(func() { e.accept(e.replayPorts[rank], p.serveReplay) })
	}
	return p
}

// accept serves a listener's connections until Close.
func (e *Engine) accept(listener net.Listener, serve func(net.Conn)) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		e.goroutines.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(e.ctx, func() { conn.Close() })()
			serve(conn)
		})
	}
}

// endpoint returns a socket as an engine's settings name it, on a rank's node and at a rank's port, or nil if it is off.
func (e *Engine) endpoint(p ports, hostRank, portRank int) any {
	if p == nil {
		return nil
	}
	return "tcp://" + net.JoinHostPort(e.announcedHost(p, hostRank), strconv.Itoa(p.port(portRank)))
}

// announcedHost returns a wildcard where it can, since real engines bind their event sockets to that by default.
func (e *Engine) announcedHost(p ports, rank int) string {
	host := hostOf(p.addr(rank))
	if len(e.cfg.Nodes) == 0 && (host == hostOf(e.addr) || net.ParseIP(host).IsUnspecified()) {
		return "*"
	}
	return host
}

// listenConsecutive listens on n consecutive ports, starting at addr's. Port 0 stands for any free run of ports.
// If there are hosts, each port is on its own one, and not on addr's.
func listenConsecutive(addr string, n int, hosts ...string) (p ports, err error) {
	_, port, _ := net.SplitHostPort(addr)
	for range portAttempts {
		if p, err = listenFrom(addr, n, hosts...); err == nil || port != "0" {
			break
		}
	}
	return p, err
}

func listenFrom(addr string, n int, hosts ...string) (p ports, err error) {
	for rank := range n {
		if len(hosts) > 0 {
			_, port, _ := net.SplitHostPort(addr)
			addr = net.JoinHostPort(hosts[rank], port)
		}
		listener, err := listen(addr)
		if err != nil {
			p.close()
			return nil, err
		}
		p = append(p, listener)
		addr = net.JoinHostPort(hostOf(addr), strconv.Itoa(p.port(rank)+1))
	}
	return p, nil
}

func listen(addr string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", addr)
}

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return host
}

func (p ports) addr(rank int) string {
	if p == nil {
		return ""
	}
	return p[rank].Addr().String()
}

func (p ports) port(rank int) int { return p[rank].Addr().(*net.TCPAddr).Port }

func (p ports) close() {
	for _, listener := range p {
		listener.Close()
	}
}
