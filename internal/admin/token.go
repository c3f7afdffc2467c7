package admin

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
)

// tokenPath is where the router that listens at address keeps a generated token.
func tokenPath(address netip.AddrPort) (string, error) {
	dir, err := os.UserCacheDir()
	host := strings.ReplaceAll(address.Addr().Unmap().String(), ":", "_")
	if address.Addr().IsUnspecified() {
		host = "any"
	}
	return filepath.Join(dir, "warmgate", fmt.Sprintf("admin-%s-%d.token", host, address.Port())), err
}

// GenerateToken makes a token and saves it where the same user's Client finds it.
// The token is valid even if saving fails.
func GenerateToken(address netip.AddrPort) (token, path string, err error) {
	token = rand.Text()
	if path, err = tokenPath(address); err != nil {
		return token, "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return token, "", err
	}
	// A new file has mode 0600, whatever was at the path before.
	file, err := os.CreateTemp(filepath.Dir(path), ".token")
	if err != nil {
		return token, "", err
	}
	_, err = file.WriteString(token + "\n")
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return token, "", errors.Join(err, os.Remove(file.Name()))
	}
	return token, path, nil
}

// savedToken returns the generated token of the router at one of this machine's addresses, or "".
// It returns none if any address is another machine's, because the token would then be sent to that machine.
func savedToken(addresses []netip.Addr, port uint16) string {
	for _, address := range addresses {
		if !isLocal(address.Unmap()) {
			return ""
		}
	}
	for _, address := range append(addresses, netip.IPv6Unspecified()) {
		if path, err := tokenPath(netip.AddrPortFrom(address, port)); err == nil {
			if token, err := os.ReadFile(path); err == nil {
				return strings.TrimSpace(string(token))
			}
		}
	}
	return ""
}

func isLocal(address netip.Addr) bool {
	if address.IsLoopback() || address.IsUnspecified() {
		return true
	}
	own, _ := net.InterfaceAddrs() // With no list, nothing else counts as local.
	for _, candidate := range own {
		if prefix, err := netip.ParsePrefix(candidate.String()); err == nil && prefix.Addr() == address {
			return true
		}
	}
	return false
}
