// Package media checks the media URLs of a request. Engines fetch them with their own access to the network and to
// files, which a client of the router must not be able to borrow.
package media

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// maxNames bounds the look-ups of one request. They run together.
	maxNames      = 64
	lookupTimeout = 2 * time.Second
	// maxPath is the length of the longest path that Linux opens.
	maxPath = 4096
)

// A Resolver finds the addresses of a name. A *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, name string) ([]netip.Addr, error)
}

// Guard admits inline data, URLs of public hosts, and its exceptions. It fetches nothing.
type Guard struct {
	Exceptions []Exception
	Resolver   Resolver
}

// Check returns why one of a request's media sources is refused, in words that follow "A media URL".
func (g Guard) Check(ctx context.Context, sources []string) error {
	names := map[host]bool{} // true if an engine is sure to dial the name
	for _, source := range sources {
		if err := g.checkSource(source, names); err != nil {
			return err
		}
		if len(names) > maxNames {
			return fmt.Errorf("takes the request over its limit of %d host names", maxNames)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var lookups errgroup.Group
	for h, dialled := range names {
		lookups.Go(func() error { return g.checkName(ctx, h, dialled) })
	}
	return lookups.Wait()
}

// checkSource decides all that needs no look-up, and adds to names the hosts that need one.
func (g Guard) checkSource(source string, names map[host]bool) error {
	scheme, rest, hasScheme := strings.Cut(source, ":")
	switch {
	case hasScheme && strings.EqualFold(scheme, "data"), isBareData(source):
		return nil
	case strings.EqualFold(scheme, "http"), strings.EqualFold(scheme, "https"):
	case slices.ContainsFunc(g.Exceptions, func(e Exception) bool { return e.coversFile(source) }):
		return nil
	default:
		return errors.New("names a file, or is not an http, https or data URL")
	}
	rest, hasHost := strings.CutPrefix(rest, "//")
	authority, path := rest, ""
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		authority, path = rest[:end], rest[end:]
	}
	h, ok := parseAuthority(scheme, authority)
	if !hasHost || !ok {
		return errors.New("has a host that engines could read in different ways; write a plain name or address")
	}
	if err := g.checkHost(h, true, names); err != nil {
		return err
	}
	if _, after, found := strings.Cut(path, "@"); found && !strings.Contains(authority, "@") {
		return g.checkAfterAt(scheme, after, names)
	}
	return nil
}

// checkAfterAt checks what follows the first @ of a path, which llama.cpp takes for the host. Most often it is part
// of a file's name, as in logo@2x.png or icons@1.2.0, so it is refused only if it could lead to a private address.
func (g Guard) checkAfterAt(scheme, after string, names map[host]bool) error {
	authority, _, _ := strings.Cut(after, "/")
	if h, ok := parseAuthority(scheme, authority); ok {
		return g.checkHost(h, false, names)
	}
	if couldBeAddress.MatchString(authority) && !version.MatchString(authority) {
		return errors.New("has an @ in its path that engines could read in different ways; write it as %40")
	}
	return nil
}

func parseAuthority(scheme, authority string) (host, bool) {
	u, err := url.Parse(scheme + "://" + authority)
	if err != nil || strings.Count(authority, "@") > 1 || strings.ContainsAny(authority, "?#") {
		return host{}, false
	}
	h, ok := parseHost(u.Hostname())
	h.port = cmp.Or(u.Port(), defaultPorts[u.Scheme])
	return h, ok
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func (g Guard) checkHost(h host, dialled bool, names map[host]bool) error {
	switch {
	case g.admits(h):
	case h.address.IsValid(), isLocalhost(h.name):
		return privateHost(h)
	default:
		names[h] = names[h] || dialled
	}
	return nil
}

// checkName lets a name in a public domain pass if it does not resolve here, since many routers have no outside DNS
// while their engines have a proxy. Refusing it would gain little, since any public host can redirect an engine.
func (g Guard) checkName(ctx context.Context, h host, dialled bool) error {
	addresses, err := g.Resolver.LookupNetIP(ctx, "ip", h.name)
	if err != nil && dialled && !hasPublicDomain(h.name) {
		return fmt.Errorf("names the host %q, which is in no public domain and which the router cannot resolve", h)
	}
	for _, address := range addresses {
		if !g.admits(host{address: address.Unmap(), port: h.port}) {
			return privateHost(h)
		}
	}
	return nil
}

func (g Guard) admits(h host) bool {
	return isPublic(h.address) || slices.ContainsFunc(g.Exceptions, func(e Exception) bool { return e.coversHost(h) })
}

// privateHost leaves out the address that a name resolved to, which is not the client's to learn.
func privateHost(h host) error { return fmt.Errorf("names the private host %q", h) }

// isBareData reports whether source is base64 with no "data:" before it, which SGLang and llama.cpp accept. A path can
// be valid base64 too, so it must either begin as a media file does, or be too long for a path without its slashes.
func isBareData(source string) bool {
	if strings.ContainsFunc(source, notBase64) {
		return false
	}
	if len(source)-strings.Count(source, "/")-strings.Count(source, "\n")-strings.Count(source, "\r") > maxPath {
		return true
	}
	start, _ := base64.StdEncoding.DecodeString(source) // What precedes an error is enough.
	kind, _, _ := strings.Cut(http.DetectContentType(start), "/")
	return kind == "image" || kind == "audio" || kind == "video"
}

func notBase64(r rune) bool {
	alphanumeric := '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z'
	return !alphanumeric && !strings.ContainsRune("+/=\r\n", r)
}
