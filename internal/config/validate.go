package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
)

// validate checks what no one setting can check alone.
func (d *draft) validate() error {
	host, port, _ := net.SplitHostPort(d.Listen)
	switch {
	case d.origins["prefill"] != "" && d.origins["decode"] == "":
		return d.origins["prefill"].blame(errors.New("a prefill needs a decoder: give --decode URL, or write `decode: []` to start with none"))
	case d.origins["decode"] != "" && d.origins["prefill"] == "":
		return d.origins["decode"].blame(errors.New("a decoder needs a prefill: give --prefill URL, or write `prefill: []` to start with none"))
	case d.Listen == d.AdminListen && port != "0":
		return d.conflict(fmt.Errorf("listen and admin-listen are both %s", d.Listen), "admin-listen", "listen")
	case d.MaxBuffered < d.MaxBody:
		return d.conflict(fmt.Errorf("max-buffered (%d bytes) must be at least max-body (%d bytes)", d.MaxBuffered, d.MaxBody), "max-buffered", "max-body")
	case (d.TLSCert == "") != (d.TLSKey == ""):
		return d.conflict(errors.New("tls-cert and tls-key must be set together"), "tls-cert", "tls-key")
	case (d.BackendTLSCert == "") != (d.BackendTLSKey == ""):
		return d.conflict(errors.New("backend-tls-cert and backend-tls-key must be set together"), "backend-tls-cert", "backend-tls-key")
	case d.AdminTLS && d.TLSCert == "":
		return d.origins["admin-tls"].blame(errors.New("needs tls-cert and tls-key"))
	case d.BackendKey != "" && len(d.APIKeys) == 0 && !isLoopback(host) && !d.AllowAnonymous:
		return d.origins["listen"].blame(fmt.Errorf("anyone who reaches %s could use the engines' key; "+
			"give clients keys with --api-keys-file or %s, or accept that with --allow-anonymous", d.Listen, apiKeysVariable))
	}
	return d.validateCluster()
}

// conflict blames the first of two settings that the user gave.
func (d *draft) conflict(err error, first, second string) error {
	return cmp.Or(d.origins[first], d.origins[second]).blame(err)
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

// listFiles fills in Files. A missing file is reported here, where its line is still known.
func (d *draft) listFiles() error {
	for _, s := range d.settings() {
		if s.kind.role != input {
			continue
		}
		paths, _ := s.kind.get().([]string)
		if path, _ := s.kind.get().(string); path != "" {
			paths = []string{path}
		}
		for _, path := range paths {
			if _, err := os.Stat(path); err != nil {
				return d.origins[s.name].blame(err)
			}
			if !slices.Contains(d.Files, path) {
				d.Files = append(d.Files, path)
			}
		}
	}
	return nil
}
