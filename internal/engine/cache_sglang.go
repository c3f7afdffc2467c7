package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
)

func (c Client) sglangCache(ctx context.Context) (Cache, error) {
	// Only these fields are read: the reply also holds the engine's keys.
	var info struct {
		Ranks         int    `json:"dp_size"`
		Tokens        int    `json:"max_total_num_tokens"`
		PageSize      int    `json:"page_size"`
		Disabled      bool   `json:"disable_radix_cache"`
		Mode          string `json:"disaggregation_mode"`
		BootstrapPort int    `json:"disaggregation_bootstrap_port"`
		Flag          string `json:"kv_events_config"`
		Events        struct {
			Publisher  string `json:"publisher"`
			Host       string `json:"endpoint_host"`
			Port       int    `json:"endpoint_port_base"`
			ReplayPort int    `json:"replay_endpoint_port_base"`
			Topic      string `json:"topic"`
			BlockSize  int    `json:"block_size"`
			Ranks      int    `json:"dp_size"`
		} `json:"kv_events"`
	}
	if _, err := c.get(ctx, "/server_info", &info); err != nil {
		return Cache{}, ignoreMissingRoute(err)
	}
	events := info.Events
	cache := Cache{
		Ranks: cmp.Or(events.Ranks, info.Ranks), Tokens: info.Tokens,
		BlockSize: cmp.Or(events.BlockSize, info.PageSize), Disabled: info.Disabled,
		Mode: info.Mode, BootstrapPort: info.BootstrapPort,
	}

	// Older versions report no replay port, or no publisher at all, but they do report the value of their flag.
	config := publisherConfig{Endpoint: "tcp://*:5557"}
	_ = json.Unmarshal([]byte(info.Flag), &config) // Without the flag, there is no publisher.
	host := "tcp://" + events.Host + ":"           // An IPv6 address comes in brackets.
	if events.Port != 0 {
		config.Publisher, config.Topic = events.Publisher, events.Topic
		config.Endpoint = host + strconv.Itoa(events.Port)
	}
	if events.ReplayPort != 0 {
		config.Replay = host + strconv.Itoa(events.ReplayPort)
	}
	if config.Publisher == "zmq" {
		cache.Sources = SourcesAt(c.dialAddress(config.Endpoint), c.dialAddress(config.Replay), cache.Ranks)
	}
	for i := range cache.Sources {
		cache.Sources[i].Topic = config.Topic
	}
	return cache, nil
}
