package proxy

import (
	"errors"
	"net"
	"time"

	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/proxy/socket"
)

type listener struct {
	*net.TCPListener
	server *Server
}

// Accept outlasts a shortage of descriptors, which fasthttp would take for the end.
func (l listener) Accept() (net.Conn, error) {
	backoff := pause.Backoff{Min: 5 * time.Millisecond, Max: time.Second}
	for {
		c, err := l.accept()
		if err == nil {
			return c, nil
		}
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		l.server.log.Error("cannot accept a connection", "error", err)
		time.Sleep(backoff.Next())
	}
}

func (l listener) accept() (*clientConn, error) {
	s := l.server
	tcp, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	sock, err := socket.New(tcp, s.watcher)
	if err != nil {
		return nil, err
	}
	sock.SetWriteStall(s.settings.Load().SendTimeout)
	if s.tls != nil {
		sock.AcceptTLS(s.tls)
	}
	c := &clientConn{Conn: sock, server: s}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns[c] = struct{}{}
	s.open.Add(1)
	if s.cutting {
		c.Interrupt()
	}
	return c, nil
}

func (s *Server) forget(c *clientConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.conns[c]; known {
		delete(s.conns, c)
		s.open.Done()
	}
}
