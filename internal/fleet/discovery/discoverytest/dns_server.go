package discoverytest

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"github.com/miekg/dns"
	"golang.org/x/net/dns/dnsmessage"
)

// DNSServer answers A, AAAA and SRV queries over UDP. End names with a dot, or the machine's search
// domains are added to them.
type DNSServer struct {
	// Resolver asks this server and no other.
	Resolver *net.Resolver

	mu      sync.Mutex
	records map[string][]dns.RR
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
	s := &DNSServer{records: map[string][]dns.RR{}, faults: map[dnsmessage.Type]Fault{}}
	s.Resolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", conn.LocalAddr().String())
	}}
	var serving sync.WaitGroup
	server := &dns.Server{PacketConn: conn, Handler: dns.HandlerFunc(s.answer)}
	serving.Go(func() { _ = server.ActivateAndServe() }) // It ends with an error when conn is closed.
	t.Cleanup(func() {
		conn.Close()
		serving.Wait()
	})
	return s
}

// Set makes name exist, with these records: addresses, or "PRIORITY WEIGHT PORT TARGET".
func (s *DNSServer) Set(name string, records ...string) {
	var resources []dns.RR
	for _, text := range records {
		kind := "SRV"
		switch address, _ := netip.ParseAddr(text); {
		case address.Is4():
			kind = "A"
		case address.Is6():
			kind = "AAAA"
		}
		r, err := dns.NewRR(fmt.Sprintf("%s 0 IN %s %s", name, kind, text))
		if err != nil {
			panic(err)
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

func (s *DNSServer) answer(w dns.ResponseWriter, query *dns.Msg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queries++
	question := query.Question[0]
	fault := s.faults[dnsmessage.Type(question.Qtype)]
	reply := new(dns.Msg).SetReply(query)
	reply.Authoritative, reply.Compress = true, true
	switch records, exists := s.records[question.Name]; {
	case fault == Silence:
		return
	case fault == ServerFailure:
		reply.Rcode = dns.RcodeServerFailure
	case !exists:
		reply.Rcode = dns.RcodeNameError
	default:
		reply.Answer = slices.DeleteFunc(slices.Clone(records), func(r dns.RR) bool { return r.Header().Rrtype != question.Qtype })
		if n := len(reply.Answer); n > 0 { // Round robin, as real servers do.
			reply.Answer = slices.Concat(reply.Answer[s.queries%n:], reply.Answer[:s.queries%n])
		}
	}
	_ = w.WriteMsg(reply) // A lost reply is a timeout to the test.
}
