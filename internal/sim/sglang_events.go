package sim

import (
	"encoding/binary"
	"io"
	"net/http"
	"slices"
)

// sglangImageBase is above every id of the vocabulary.
const sglangImageBase = 1_000_000

func sglangHash(key digest) int64 { return int64(binary.BigEndian.Uint64(key[:])) }

func sglangEvent(cfg Config, e event) (tag string, fields []field) {
	blocks, parent := hashes(e, sglangHash)
	medium := "GPU"
	if e.kind == blocksOffloaded || e.kind == offloadRemoved {
		medium = "CPU_PINNED"
	}
	switch e.kind {
	case blocksStored, blocksOffloaded:
		start, end := e.span(0, len(e.keys), cfg.BlockSize)
		return "BlockStored", append([]field{
			{"block_hashes", blocks},
			{"parent_block_hash", parent},
			{"token_ids", sglangTokens(e.source, start, end)},
			{"block_size", cfg.BlockSize},
			{"lora_id", nil},
			{"medium", medium},
		}, sglangOptions(e.source, cfg.EventForm)...)
	case blocksRemoved, offloadRemoved:
		return "BlockRemoved", []field{{"block_hashes", blocks}, {"medium", medium}}
	default:
		return "AllBlocksCleared", nil
	}
}

// sglangTokens puts a number made from the image in place of each placeholder: SGLang has no extra keys.
func sglangTokens(p prompt, start, end int) []int {
	tokens := slices.Clone(p.tokens[start:end])
	for i := range tokens {
		if image, ok := p.images[start+i]; ok {
			tokens[i] = sglangImageBase + int(binary.BigEndian.Uint32(image[:])>>2)
		}
	}
	return tokens
}

// sglangOptions returns the fields that are left out unless set. The array form cannot name an adapter.
func sglangOptions(p prompt, form string) (fields []field) {
	switch {
	case p.salt == "":
	case form == formArray:
		fields = append(fields, field{"metadata", orderedMap{{"cache_salt", p.salt}}})
	default:
		fields = append(fields, field{"cache_salt", p.salt})
	}
	if p.adapter != "" && form != formArray {
		fields = append(fields, field{"lora_name", p.adapter})
	}
	return fields
}

// sglangEventInfo is the part of /server_info about ranks and their events. Only the launch argument, which is
// JSON in a string, tells of the replay socket.
func (e *Engine) sglangEventInfo() (object, error) {
	info := object{"dp_size": e.cfg.Ranks, "attn_dp_size": 1}
	if e.cfg.AttentionDP {
		info = object{"dp_size": 1, "attn_dp_size": e.cfg.Ranks}
	}
	switch {
	case e.cfg.Unannounced:
		return info, nil
	case !e.cfg.Events:
		return info.withNulls("kv_events", "kv_events_config"), nil
	}
	// Each scheduler reports the arguments of its own node, whose ports are those of rank 0.
	var schedulers []object
	for rank := range e.cfg.Ranks {
		argument, err := encode(e.publisherConfig(rank, 0))
		if err != nil {
			return nil, err
		}
		schedulers = append(schedulers, object{"node_rank": e.cfg.nodeOf(rank), "kv_events_config": string(argument)})
	}
	info = info.with(schedulers[0])
	slices.Reverse(schedulers) // SGLang lists them as they answer, in no fixed order.
	return info.with(object{"internal_states": schedulers, "kv_events": object{
		"publisher": "zmq", "topic": "", "endpoint_host": e.announcedHost(e.eventPorts, 0), "endpoint_port_base": e.eventPorts.port(0),
		"block_size": e.cfg.BlockSize, "dp_size": e.cfg.Ranks,
	}}), nil
}

func (x *exchange) sglangFlushCache() error {
	text := "Cache flushed.\n"
	if !x.flush() {
		text = "Flush cache failed: there are running or waiting requests.\n"
		x.w.WriteHeader(http.StatusBadRequest)
	}
	_, err := io.WriteString(x.w, text)
	return err
}
