package media

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

const fileScheme = "file://"

// An Exception is a private host, a network or a folder that media URLs may name.
type Exception struct {
	name    string       // a host's, or with a leading dot a domain's
	network netip.Prefix // an address is a network of one
	port    string       // empty for any
	folder  string       // a file URL that ends with a slash
}

// ParseException reads a name, *.DOMAIN or an address, each with an optional port, a network such as
// 10.0.0.0/8, or a folder such as file:///data.
func ParseException(text string) (Exception, error) {
	if strings.HasPrefix(text, fileScheme) {
		return Exception{folder: strings.TrimSuffix(text, "/") + "/"}, nil
	}
	if network, err := netip.ParsePrefix(text); err == nil {
		return Exception{network: network}, nil
	}
	name, port, err := net.SplitHostPort(text)
	if err != nil {
		name = strings.Trim(text, "[]")
	}
	domain, wildcard := strings.CutPrefix(name, "*.")
	h, ok := parseHost(domain)
	_, badPort := strconv.ParseUint(port, 10, 16)
	switch {
	case !ok, err == nil && badPort != nil, wildcard && h.address.IsValid():
		return Exception{}, fmt.Errorf("%.100q is not a host, a network or a folder, such as images.corp, *.corp, 10.0.0.5:9000, 10.0.0.0/8 or file:///data", text)
	case h.address.IsValid():
		return Exception{network: netip.PrefixFrom(h.address, h.address.BitLen()), port: port}, nil
	case wildcard:
		return Exception{name: "." + h.name, port: port}, nil
	default:
		return Exception{name: h.name, port: port}, nil
	}
}

func (e Exception) coversHost(h host) bool {
	if e.port != "" && e.port != h.port {
		return false
	}
	if h.address.IsValid() {
		return e.network.Contains(h.address)
	}
	return e.name == h.name || strings.HasPrefix(e.name, ".") && strings.HasSuffix(h.name, e.name)
}

// coversFile takes a file URL or an absolute path. Engines differ in what they decode and strip before they open
// one, so it must be free of ".." however it is read.
func (e Exception) coversFile(source string) bool {
	if strings.HasPrefix(source, "/") && !strings.HasPrefix(source, "//") {
		source = fileScheme + source
	}
	decoded, err := url.PathUnescape(source)
	return e.folder != "" && strings.HasPrefix(source, e.folder) &&
		err == nil && !strings.Contains(decoded, "..") && !strings.ContainsAny(source, "\t\r\n")
}
