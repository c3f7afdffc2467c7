package discovery

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/warmgate/warmgate/internal/fleet/discovery/discoverytest"
)

func TestAddressesAreFollowed(t *testing.T) {
	b := newHarness(t)
	b.dns.Set("v.test.", "127.0.0.2", "127.0.0.3", "127.0.0.4", "::1")
	b.configure("dns+http://v.test.:80")
	b.waitReplicas("127.0.0.2:80 127.0.0.3:80 127.0.0.4:80 [::1]:80")
	b.waitMore(b.dns.Queries, 12)
	equal(t, "syncs while the records only rotate", len(b.syncs()), 1)
	b.dns.Set("v.test.", "127.0.0.3", "127.0.0.5")
	b.waitReplicas("127.0.0.3:80 127.0.0.5:80")
}

func TestAFailedQueryKeepsTheList(t *testing.T) {
	const both = "127.0.0.2:80 [::1]:80"
	for name, c := range map[string]struct {
		fail   func(*discoverytest.DNSServer)
		reason string
	}{
		"NXDOMAIN":           {func(s *discoverytest.DNSServer) { s.Unset("v.test.") }, "v.test. does not exist, or has no A or AAAA records"},
		"no records":         {func(s *discoverytest.DNSServer) { s.Set("v.test.") }, "has no A or AAAA records"},
		"SERVFAIL of A only": {func(s *discoverytest.DNSServer) { s.Fail(discoverytest.ServerFailure, dnsmessage.TypeA) }, "server misbehaving"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newHarness(t)
			b.dns.Set("v.test.", "127.0.0.2", "::1")
			// The fault begins between two look-ups, or one could see half of it.
			slow := b.settings("dns+http://v.test.:80")
			slow.DNSInterval = time.Hour
			b.Configure(slow)
			b.waitReplicas(both)
			c.fail(b.dns)
			b.configure("dns+http://v.test.:80")
			b.waitDown(c.reason)
			b.waitMore(b.dns.Queries, 30)
			equal(t, "replicas", b.replicas(), both)
			equal(t, "log lines of the failure", b.logLines("look-up failed"), 1)

			b.dns.Set("v.test.", "127.0.0.3")
			b.dns.Fail(discoverytest.NoFault, dnsmessage.TypeA)
			b.waitReplicas("127.0.0.3:80")
			b.waitUp()
			equal(t, "log lines of its working", b.logLines("look-up works"), 2)
		})
	}
}

func TestASilentDNSServer(t *testing.T) {
	server := discoverytest.NewDNSServer(t)
	server.Fail(discoverytest.Silence, dnsmessage.TypeSRV)
	a := dnsSource{lookup: parse(t, "srv+http://_v._tcp.test."), resolver: server.Resolver, timeout: 50 * time.Millisecond}.query(t.Context())
	if a.listed || a.err == nil || !strings.Contains(a.err.Error(), "did not answer in time") {
		t.Errorf("got %+v", a)
	}
}

func TestSRVRecords(t *testing.T) {
	b := newHarness(t)
	b.configure("srv+https://_v._tcp.test.")
	for _, c := range []struct{ records, want string }{
		{"20 50 80 spare.test., 10 50 80 A.test., 10 50 81 a.test.", "a.test:80 a.test:81"},
		{"20 50 80 spare.test.", "spare.test:80"},
		{"0 0 80 a.test., 0 0 80 b.test.", "a.test:80 b.test:80"},
		{"0 30 80 a.test., 0 10 80 b.test.", "a.test:80*1.5 b.test:80*0.5"},
		{"0 65535 80 a.test., 0 0 80 b.test.", "a.test:80*2 b.test:80*0.01"},
	} {
		b.dns.Set("_v._tcp.test.", strings.Split(c.records, ", ")...)
		b.waitReplicas(c.want)
	}
	b.dns.Set("_v._tcp.test.", "0 0 0 .")
	b.waitDown("has no SRV records")
	equal(t, "replicas kept", b.Status()[0].Replicas, 2)
}
