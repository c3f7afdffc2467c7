package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"unicode"

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/internal/human"
)

const clusterKeySize = 32

// parsePeer reads HOST[:PORT], and returns HOST:PORT. The port is 0 if none is given.
func parsePeer(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), "0"
	}
	ip, err := netip.ParseAddr(host)
	wildcard := err == nil && ip.IsUnspecified()
	if wildcard || !isHost(host) || isPort(host) || !isPort(port) {
		return "", fmt.Errorf("%s is not a router's HOST[:PORT], such as 10.0.0.2:7946 or routers.example.com", human.Quote(text))
	}
	return net.JoinHostPort(strings.ToLower(host), port), nil
}

func peer(field *string) setting.Value {
	return setting.Scalar(field, parsePeer).WithLabel("HOST[:PORT]")
}

// clusterKeys reads the secret as keys in base64, with commas or white space between them.
func (s secret) clusterKeys() (keys [][]byte, err error) {
	if s.origin == "" {
		return nil, nil
	}
	for _, text := range strings.FieldsFunc(s.text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
		if err != nil || len(key) != clusterKeySize {
			return nil, s.wrap(fmt.Errorf("a cluster key is %[1]d bytes in base64; make one with `openssl rand -base64 %[1]d`", clusterKeySize))
		}
		keys = append(keys, key)
	}
	if keys == nil {
		return nil, s.wrap(errors.New("the secret is empty"))
	}
	return keys, nil
}

func (b *builder) validateCluster() error {
	host, port, _ := net.SplitHostPort(b.ClusterListen)
	advertised, _, _ := net.SplitHostPort(b.ClusterAdvertise)
	switch {
	case b.ClusterListen == "" && (len(b.Join) > 0 || b.ClusterAdvertise != ""):
		return b.conflict(errors.New("needs cluster-listen, such as :7946"), "join", "cluster-advertise")
	case b.ClusterListen == "":
		return nil
	case port != "0" && (b.ClusterListen == b.Listen || b.ClusterListen == b.AdminListen):
		return b.origins["cluster-listen"].wrap(fmt.Errorf("%s is taken by listen or admin-listen", b.ClusterListen))
	case len(b.ClusterKeys) > 0:
		return nil
	case !isLoopback(host):
		return b.origins["cluster-listen"].wrap(errNeedsClusterKey(b.ClusterListen))
	case advertised != "" && !isLoopback(advertised):
		return b.origins["cluster-advertise"].wrap(errNeedsClusterKey(advertised))
	}
	for _, address := range b.Join {
		if at, err := netip.ParseAddrPort(address); err == nil && !at.Addr().IsLoopback() {
			return b.origins["join"].wrap(errNeedsClusterKey(at.Addr().String()))
		}
	}
	return nil
}

func errNeedsClusterKey(address string) error {
	return fmt.Errorf("%s is beyond loopback, so gossip needs a key; give every router the same %s (`openssl rand -base64 %d`) or --cluster-key-file",
		address, clusterKeyVariable, clusterKeySize)
}
