package upstream

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"syscall"

	"github.com/warmgate/warmgate/proxy/socket"
)

// Origin is an engine's HTTP server, with the pool of connections to it.
type Origin struct {
	Host   string // for the Host header
	Prefix string // goes before each path
	TLS    bool
	Pool   *Pool
}

// NewOrigin takes an engine's URL. If via is not empty, that host:port is dialled in place of the URL's.
func NewOrigin(engine *url.URL, via string, watcher *socket.Watcher) *Origin {
	secure, port := engine.Scheme == "https", "80"
	if secure {
		port = "443"
	}
	address := net.JoinHostPort(engine.Hostname(), cmp.Or(engine.Port(), port))
	return &Origin{Host: engine.Host, Prefix: engine.EscapedPath(), TLS: secure, Pool: NewPool(cmp.Or(via, address), watcher)}
}

// IsRefused reports whether err proves that nothing listens at the address.
func IsRefused(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EHOSTUNREACH)
}

// IsLocal reports whether this process ran out of descriptors or ports, which says nothing about the engine.
func IsLocal(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.EADDRNOTAVAIL)
}
