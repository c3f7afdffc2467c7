package proxy

import "net"

// NoteListener lets a test stand for a listener beyond loopback without opening one.
func (s *Server) NoteListener(address *net.TCPAddr) { s.noteListener(address) }
