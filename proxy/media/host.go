package media

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"
)

// host is what a URL makes an engine dial: a name or else an address, and a port.
type host struct {
	name    string
	address netip.Addr
	port    string
}

func (h host) String() string {
	if h.address.IsValid() {
		return h.address.String()
	}
	return h.name
}

// maxName is the length of the longest DNS name.
const maxName = 253

var (
	plainName = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	// The C library takes a name that ends in a number, such as 127.1 or 0x7f000001, for an address.
	endsInNumber = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
	// couldBeAddress matches malformed text from which a lenient parser could still take a host: such a number, an
	// address in brackets, or anything before a port.
	couldBeAddress = regexp.MustCompile(`(?i)^(\[|([0-9]+|0x[0-9a-f]*)(\.([0-9]+|0x[0-9a-f]*))*\.?($|[\s\x00])|[\w.-]+[:\x00])`)
	// version matches numbers that, taken for an address, are in none of the private networks.
	version = regexp.MustCompile(`^([1-9]|1[1-9]|[2-9][0-9]|0\.[1-9][0-9]?)(\.[0-9]+)*$`)
)

// parseHost reads a name or an address. It refuses the spellings on which engines' libraries could disagree with it.
func parseHost(text string) (h host, ok bool) {
	if len(text) > maxName+len(".") {
		return host{}, false
	}
	if utf8.RuneCountInString(text) != len(text) {
		var err error
		if text, err = idna.Lookup.ToASCII(text); err != nil {
			return host{}, false
		}
	}
	text = strings.TrimSuffix(strings.ToLower(text), ".")
	if address, err := netip.ParseAddr(text); err == nil {
		return host{address: address.Unmap()}, address.Zone() == ""
	}
	return host{name: text}, plainName.MatchString(text) && !endsInNumber.MatchString(text)
}

var (
	// reserved holds the networks beyond the private, loopback and link-local ones that lead to no public host.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this host
		netip.MustParsePrefix("100.64.0.0/10"),    // carriers' NAT, and many clusters' pods
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarking
		netip.MustParsePrefix("240.0.0.0/4"),      // unassigned, and used inside clouds
		netip.MustParsePrefix("2001::/32"),        // Teredo, which wraps any IPv4 address
		netip.MustParsePrefix("2002::/16"),        // 6to4, likewise
	}
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
)

func isPublic(address netip.Addr) bool {
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && (address.Is4() || globalIPv6.Contains(address)) &&
		!slices.ContainsFunc(reserved, func(network netip.Prefix) bool { return network.Contains(address) })
}

// isLocalhost reports whether resolvers may take the name for loopback without asking DNS (RFC 6761, section 6.3).
func isLocalhost(name string) bool {
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// hasPublicDomain tells a name such as example.com from minio, db.internal or files.default.svc.
func hasPublicDomain(name string) bool {
	dot := strings.LastIndexByte(name, '.')
	top := name[dot+1:]
	_, listed := publicsuffix.PublicSuffix("example." + top)
	return dot >= 0 && listed && top != "arpa"
}
