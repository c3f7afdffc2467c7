package discoverytest

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// DNSServer answers A, AAAA and SRV queries over UDP. End names with a dot, or the machine's search
// domains are added to them.
type DNSServer struct {
	// Resolver asks this server and no other.
	Resolver *net.Resolver

	mu      sync.Mutex
	records map[string][]dnsmessage.Resource
	faults  map[dnsmessage.Type]Fault
	queries int
}

// Fault is what a server does in place of answering.
type Fault int

// A server can answer as usual, stay silent, or reply with SERVFAIL.
const (
	NoFault Fault = iota
	Silence
	ServerFailure
)

// NewDNSServer starts a server that knows no name. It stops when the test ends.
func NewDNSServer(t testing.TB) *DNSServer {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &DNSServer{records: map[string][]dnsmessage.Resource{}, faults: map[dnsmessage.Type]Fault{}}
	s.Resolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", conn.LocalAddr().String())
	}}
	var serving sync.WaitGroup
	serving.Go(func() { s.serve(conn) })
	t.Cleanup(func() {
		conn.Close()
		serving.Wait()
	})
	return s
}

// Set makes name exist, with these records: addresses, or "PRIORITY WEIGHT PORT TARGET".
func (s *DNSServer) Set(name string, records ...string) {
	var resources []dnsmessage.Resource
	for _, text := range records {
		r := dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: dnsmessage.MustNewName(name), Class: dnsmessage.ClassINET}}
		switch address, _ := netip.ParseAddr(text); {
		case address.Is4():
			r.Header.Type, r.Body = dnsmessage.TypeA, &dnsmessage.AResource{A: address.As4()}
		case address.Is6():
			r.Header.Type, r.Body = dnsmessage.TypeAAAA, &dnsmessage.AAAAResource{AAAA: address.As16()}
		default:
			var srv dnsmessage.SRVResource
			var target string
			if _, err := fmt.Sscan(text, &srv.Priority, &srv.Weight, &srv.Port, &target); err != nil {
				panic(err)
			}
			srv.Target = dnsmessage.MustNewName(target)
			r.Header.Type, r.Body = dnsmessage.TypeSRV, &srv
		}
		resources = append(resources, r)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[name] = resources
}

// Unset makes name not exist.
func (s *DNSServer) Unset(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.records, name)
}

// Fail sets what becomes of queries of these types.
func (s *DNSServer) Fail(fault Fault, types ...dnsmessage.Type) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, kind := range types {
		s.faults[kind] = fault
	}
}

// Queries returns how many queries the server has received.
func (s *DNSServer) Queries() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queries
}

func (s *DNSServer) serve(conn net.PacketConn) {
	packet := make([]byte, 1500)
	for {
		n, from, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:n]) != nil || len(query.Questions) != 1 {
			continue
		}
		if reply := s.answer(query); reply != nil {
			packed, _ := reply.Pack()
			_, _ = conn.WriteTo(packed, from) // A lost reply is a timeout to the test.
		}
	}
}

func (s *DNSServer) answer(query dnsmessage.Message) *dnsmessage.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queries++
	question := query.Questions[0]
	reply := &dnsmessage.Message{ID: query.ID, Response: true, Authoritative: true, Questions: query.Questions}
	switch records, exists := s.records[question.Name.String()]; {
	case s.faults[question.Type] == Silence:
		return nil
	case s.faults[question.Type] == ServerFailure:
		reply.RCode = dnsmessage.RCodeServerFailure
	case !exists:
		reply.RCode = dnsmessage.RCodeNameError
	default:
		reply.Answers = slices.DeleteFunc(slices.Clone(records), func(r dnsmessage.Resource) bool { return r.Header.Type != question.Type })
		if n := len(reply.Answers); n > 0 { // Round robin, as real servers do.
			reply.Answers = slices.Concat(reply.Answers[s.queries%n:], reply.Answers[:s.queries%n])
		}
	}
	return reply
}
