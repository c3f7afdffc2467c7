package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
)

// sglangInfo has only the fields of /server_info that are needed, because the reply also holds the engine's keys.
type sglangInfo struct {
	Replicas       int    `json:"dp_size"`
	AttentionRanks int    `json:"attn_dp_size"` // older versions count these in dp_size
	Tokens         int    `json:"max_total_num_tokens"`
	PageSize       int    `json:"page_size"`
	Disabled       bool   `json:"disable_radix_cache"`
	Mode           string `json:"disaggregation_mode"`
	BootstrapPort  int    `json:"disaggregation_bootstrap_port"`
	Flag           string `json:"kv_events_config"`
	Events         struct {
		Publisher  string `json:"publisher"`
		Host       string `json:"endpoint_host"`
		Port       int    `json:"endpoint_port_base"`
		ReplayPort int    `json:"replay_endpoint_port_base"`
		Topic      string `json:"topic"`
		BlockSize  int    `json:"block_size"`
		Ranks      int    `json:"dp_size"`
	} `json:"kv_events"`
	Schedulers []sglangScheduler `json:"internal_states"`
}

// sglangScheduler is what one rank reports of the arguments that its node was started with.
type sglangScheduler struct {
	Node int    `json:"node_rank"`
	Flag string `json:"kv_events_config"`
}

func (c Client) sglangCache(ctx context.Context) (Cache, []publisherConfig, error) {
	var info sglangInfo
	if _, err := c.get(ctx, "/server_info", &info); err != nil {
		return Cache{}, nil, ignoreMissingRoute(err)
	}
	cache := Cache{
		Ranks: cmp.Or(info.Events.Ranks, max(info.Replicas, info.AttentionRanks, 1)), Tokens: info.Tokens,
		BlockSize: cmp.Or(info.Events.BlockSize, info.PageSize), Disabled: info.Disabled,
		Mode: info.Mode, BootstrapPort: info.BootstrapPort,
	}
	return cache, info.publishers(min(cache.Ranks, maxRanks)), nil
}

// publishers returns each rank's publisher, or nil if events are off.
func (info *sglangInfo) publishers(ranks int) (publishers []publisherConfig) {
	first := info.firstPublisher()
	if first.Publisher != "zmq" {
		return nil
	}
	// The schedulers are listed in the order in which they answered, and do not give their ranks. But each node holds
	// the ranks that follow those of the node before it.
	slices.SortFunc(info.Schedulers, func(a, b sglangScheduler) int { return cmp.Compare(a.Node, b.Node) })
	for rank := range ranks {
		p := first
		if len(info.Schedulers) == ranks && info.Schedulers[rank].Node > 0 {
			p = parseSGLangFlag(info.Schedulers[rank].Flag)
		}
		p.Endpoint = cmp.Or(offsetPort(p.Endpoint, rank), p.Endpoint)
		p.Replay = offsetPort(p.Replay, rank)
		publishers = append(publishers, p)
	}
	return publishers
}

// firstPublisher returns that of rank 0. Older versions describe it without its replay port, or not at all, but they
// do report the value of their flag.
func (info *sglangInfo) firstPublisher() publisherConfig {
	p, events := parseSGLangFlag(info.Flag), info.Events
	host := "tcp://" + events.Host + ":" // An IPv6 address comes in brackets.
	if events.Port != 0 {
		p.Publisher, p.Topic = events.Publisher, events.Topic
		p.Endpoint = host + strconv.Itoa(events.Port)
	}
	if events.ReplayPort != 0 {
		p.Replay = host + strconv.Itoa(events.ReplayPort)
	}
	return p
}

// parseSGLangFlag reads the value of --kv-events-config, with SGLang's default for its endpoint.
func parseSGLangFlag(value string) publisherConfig {
	p := publisherConfig{Endpoint: "tcp://*:5557"}
	_ = json.Unmarshal([]byte(value), &p) // Without the flag, there is no publisher.
	return p
}
