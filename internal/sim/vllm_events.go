package sim

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"
)

func vllmHash(key digest) uint64 { return binary.BigEndian.Uint64(key[len(key)-8:]) }

func vllmEvent(cfg Config, e event) (tag string, fields []field) {
	blocks, parent := hashes(e, vllmHash)
	switch e.kind {
	case blocksStored:
		var adapterID any
		if i := slices.Index(cfg.Adapters, e.source.adapter); i >= 0 {
			adapterID = i + 1
		}
		extraKeys := make([][]any, len(e.keys))
		for i := range extraKeys {
			extraKeys[i] = vllmExtraKeys(e.source, (e.first+i)*cfg.BlockSize, cfg.BlockSize)
		}
		start, end := e.span(0, len(e.keys), cfg.BlockSize)
		return "BlockStored", []field{
			{"block_hashes", blocks},
			{"parent_block_hash", parent},
			{"token_ids", e.source.tokens[start:end]},
			{"block_size", cfg.BlockSize},
			{"lora_id", adapterID},
			{"medium", "GPU"},
			{"lora_name", orNull(e.source.adapter)},
			{"extra_keys", extraKeys},
			{"group_idx", 0},
			{"kv_cache_spec_kind", "full_attention"},
		}
	case blocksOffloaded: // By default the connector gives the hash of a chunk's last block, and nothing else.
		return "BlockStored", []field{
			{"block_hashes", blocks},
			{"parent_block_hash", nil},
			{"token_ids", []int{}},
			{"block_size", 0},
			{"lora_id", nil},
			{"medium", "CPU"},
			{"lora_name", nil},
			{"extra_keys", nil},
			{"group_idx", 0},
		}
	case offloadRemoved:
		return "BlockRemoved", []field{{"block_hashes", blocks}, {"medium", "CPU"}, {"group_idx", 0}}
	case blocksRemoved:
		return "BlockRemoved", []field{{"block_hashes", blocks}, {"medium", "GPU"}, {"group_idx", 0}}
	default:
		return "AllBlocksCleared", nil
	}
}

// vllmExtraKeys returns what, besides its tokens, went into the hash of the block at start.
func vllmExtraKeys(p prompt, start, blockSize int) (keys []any) {
	if p.adapter != "" {
		keys = append(keys, p.adapter)
	}
	for offset := range blockSize {
		if image, ok := p.images[start+offset]; ok {
			keys = append(keys, []any{hex.EncodeToString(image[:]), offset})
		}
	}
	if start == 0 && p.salt != "" {
		keys = append(keys, p.salt)
	}
	return keys
}

func (x *exchange) vllmEventSources() error {
	if x.cfg.Unannounced {
		return x.notFound()
	}
	sources := object{}
	for rank := range x.eventPorts {
		sources[strconv.Itoa(rank)] = x.publisherConfig(rank, rank).with(object{"enable_kv_cache_events": true})
	}
	return x.reply(sources)
}

// publisherConfig is what vLLM and SGLang take as --kv-events-config.
func (e *Engine) publisherConfig(hostRank, portRank int) object {
	return object{
		"publisher": "zmq", "topic": "",
		"endpoint": e.endpoint(e.eventPorts, hostRank, portRank), "replay_endpoint": e.endpoint(e.replayPorts, hostRank, portRank),
		"buffer_steps": e.cfg.ReplayBuffer, "hwm": highWaterMark, "max_queue_size": highWaterMark,
	}
}

func (x *exchange) vllmResetCache() error { return x.reply(object{"success": x.flush()}) }
