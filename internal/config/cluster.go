package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"unicode"

	"github.com/warmgate/warmgate/internal/human"
)

const clusterKeySize = 32

// parsePeer reads HOST[:PORT], and returns HOST:PORT. The port is 0 if none is given.
func parsePeer(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), "0"
	}
	if ip, err := netip.ParseAddr(host); !isHost(host) || isPort(host) || !isPort(port) || err == nil && ip.IsUnspecified() {
		return "", fmt.Errorf("%s is not a router's HOST[:PORT], such as 10.0.0.2:7946 or routers.example.com", human.Quote(text))
	}
	return net.JoinHostPort(strings.ToLower(host), port), nil
}

func peer(field *string) kind { return scalar(field, "HOST[:PORT]", parsePeer) }

func peers(field *[]string) kind {
	return kind{
		label: "HOST[:PORT]",
		clear: func() { *field = nil },
		set: func(list string) error {
			for text := range strings.SplitSeq(list, ",") {
				address, err := parsePeer(strings.TrimSpace(text))
				if err != nil {
					return err
				}
				*field = append(*field, address)
			}
			return nil
		},
	}
}

// clusterKeys reads the secret as keys in base64, with commas or white space between them.
func (s secret) clusterKeys() (keys [][]byte, err error) {
	if s.origin == "" {
		return nil, nil
	}
	for _, text := range strings.FieldsFunc(s.text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
		if err != nil || len(key) != clusterKeySize {
			return nil, s.blame(fmt.Errorf("a cluster key is %[1]d bytes in base64; make one with `openssl rand -base64 %[1]d`", clusterKeySize))
		}
		keys = append(keys, key)
	}
	if keys == nil {
		return nil, s.blame(errors.New("the secret is empty"))
	}
	return keys, nil
}

func (d *draft) validateCluster() error {
	host, port, _ := net.SplitHostPort(d.ClusterListen)
	advertised, _, _ := net.SplitHostPort(d.ClusterAdvertise)
	switch {
	case d.ClusterListen == "" && (len(d.Join) > 0 || d.ClusterAdvertise != ""):
		return d.conflict(errors.New("needs cluster-listen, such as :7946"), "join", "cluster-advertise")
	case d.ClusterListen == "":
		return nil
	case port != "0" && (d.ClusterListen == d.Listen || d.ClusterListen == d.AdminListen):
		return d.origins["cluster-listen"].blame(fmt.Errorf("%s is taken by listen or admin-listen", d.ClusterListen))
	case len(d.ClusterKeys) > 0:
		return nil
	case !isLoopback(host):
		return d.origins["cluster-listen"].blame(errKeyless(d.ClusterListen))
	case advertised != "" && !isLoopback(advertised):
		return d.origins["cluster-advertise"].blame(errKeyless(advertised))
	}
	for _, address := range d.Join {
		if at, err := netip.ParseAddrPort(address); err == nil && !at.Addr().IsLoopback() {
			return d.origins["join"].blame(errKeyless(at.Addr().String()))
		}
	}
	return nil
}

func errKeyless(address string) error {
	return fmt.Errorf("%s is beyond loopback, so gossip needs a key; give every router the same %s (`openssl rand -base64 %d`) or --cluster-key-file",
		address, clusterKeyVariable, clusterKeySize)
}
