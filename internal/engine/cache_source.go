package engine

import (
	"context"
	"math"
	"net"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
)

// EventSource is where one rank publishes its KV events.
type EventSource struct {
	Events, Replay string // host:port; Replay may be empty
	Topic          string
}

// SourcesAt returns each rank's source, given the host:port of the first: engines add the rank to both ports.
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

// Override replaces the addresses that the engine announced with those that were given for its first rank. Either
// may be empty.
func (cache *Cache) Override(events, replay string) {
	switch {
	case events != "":
		cache.Sources = SourcesAt(events, replay, cache.Ranks)
	case replay != "":
		for rank := range cache.Sources {
			cache.Sources[rank].Replay = offsetPort(replay, rank)
		}
	}
}

// offsetPort adds to the port that ends an address or endpoint. It returns "" if there is none, or no room above it.
func offsetPort(address string, offset int) string {
	portAt := strings.LastIndexByte(address, ':') + 1
	base, err := strconv.ParseUint(address[portAt:], 10, 16)
	if err != nil || base == 0 || int(base)+offset > math.MaxUint16 {
		return ""
	}
	return address[:portAt] + strconv.Itoa(int(base)+offset)
}

// setSources takes the publishers that an engine announces, by rank. It keeps none unless each rank's can be dialled.
func (cache *Cache) setSources(host *replicaHost, publishers []publisherConfig) {
	var sources []EventSource
	for _, p := range publishers {
		events := host.dialAddress(p.Endpoint)
		if events == "" {
			cache.Unreachable = p.Endpoint
			return
		}
		sources = append(sources, EventSource{Events: events, Replay: host.dialAddress(p.Replay), Topic: p.Topic})
	}
	cache.Sources = sources
}

// replicaHost is the machine that a replica's URL names.
type replicaHost struct {
	name  string
	local atomic.Bool // it is the router's own machine
}

// traceHost returns the engine's host, which learns from the requests made with the new context whether it is local.
func (c Client) traceHost(ctx context.Context) (context.Context, *replicaHost) {
	host := &replicaHost{}
	if root, err := url.Parse(c.Root); err == nil {
		host.name = root.Hostname()
	}
	host.local.Store(isLoopback(host.name))
	if c.Via != "" { // The connections say nothing of where the engine is.
		return ctx, host
	}
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		near, _, _ := net.SplitHostPort(info.Conn.LocalAddr().String())
		far, _, _ := net.SplitHostPort(info.Conn.RemoteAddr().String())
		host.local.Store(near == far || isLoopback(far))
	}}), host
}

// dialAddress returns the host:port at which to dial a ZeroMQ endpoint that the engine reports, or "".
//
// A socket that is bound to one interface, or belongs to a rank on another node, answers only at the address that it
// names. But an engine on another machine must not be able to point the router at its loopback or link-local services.
// It could do so through DNS, so no name is dialled except the replica's own.
func (h *replicaHost) dialAddress(endpoint string) string {
	address, isTCP := strings.CutPrefix(endpoint, "tcp://")
	colon := strings.LastIndexByte(address, ':')
	if !isTCP || colon < 0 {
		return ""
	}
	host := strings.Trim(address[:colon], "[]")
	ip, _ := netip.ParseAddr(host)
	switch {
	case host == "*" || ip.IsUnspecified() || strings.EqualFold(host, h.name):
		host = h.name
	case ip.IsGlobalUnicast() && ip.Zone() == "", isLoopback(host) && h.local.Load():
	default:
		return ""
	}
	return offsetPort(net.JoinHostPort(host, address[colon+1:]), 0)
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
