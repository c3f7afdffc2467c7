package engine

import (
	"math"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// EventSource is where one rank publishes its KV events.
type EventSource struct {
	Events, Replay string // host:port; Replay may be empty
	Topic          string
}

// SourcesAt returns each rank's source, given the host:port of rank 0: engines add the rank to both ports.
// It is empty if events is no such address.
func SourcesAt(events, replay string, ranks int) []EventSource {
	var sources []EventSource
	for rank := range min(max(ranks, 1), maxRanks) {
		source := EventSource{Events: offsetPort(events, rank), Replay: offsetPort(replay, rank)}
		if source.Events == "" {
			return nil
		}
		sources = append(sources, source)
	}
	return sources
}

func offsetPort(address string, offset int) string {
	host, port, _ := net.SplitHostPort(address)
	base, err := strconv.ParseUint(port, 10, 16)
	if err != nil || base == 0 || int(base)+offset > math.MaxUint16 {
		return ""
	}
	return net.JoinHostPort(host, strconv.Itoa(int(base)+offset))
}

// dialAddress returns the host:port at which to dial a ZeroMQ endpoint that the engine reports, or "" if that is
// not a TCP port on the replica's own host. An engine must not be able to point the router at another host.
func (c Client) dialAddress(endpoint string) string {
	root, err := url.Parse(c.Root)
	address, isTCP := strings.CutPrefix(endpoint, "tcp://")
	colon := strings.LastIndexByte(address, ':')
	if err != nil || !isTCP || colon < 0 {
		return ""
	}
	own, named := root.Hostname(), strings.Trim(address[:colon], "[]")
	wildcard := named == "*" || named == "0.0.0.0" || named == "::"
	if wildcard || strings.EqualFold(named, own) || isLoopback(named) && isLoopback(own) {
		return offsetPort(net.JoinHostPort(own, address[colon+1:]), 0)
	}
	return ""
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}

// publisherConfig is the part of --kv-events-config that vLLM and SGLang share.
type publisherConfig struct {
	Publisher string `json:"publisher"`
	Endpoint  string `json:"endpoint"`
	Replay    string `json:"replay_endpoint"`
	Topic     string `json:"topic"`
}
