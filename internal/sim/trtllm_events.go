package sim

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"net/http"
	"slices"
	"sync"
)

// eventBuffer holds one rank's events until a request to TensorRT-LLM's /kv_cache_events drains them.
type eventBuffer struct {
	cfg  Config
	rank int

	mu      sync.Mutex
	next    uint64
	buffer  [][]byte // of JSON, oldest first
	drained bool
}

func (d *eventBuffer) publish(events []event, faults Faults) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.next == 0 {
		events = slices.Insert(events, 0, event{kind: cacheCreated})
	}
	for _, e := range events {
		envelope := object{"event_id": d.next, "window_size": d.cfg.MaxModelLen, "data": trtllmEvent(d.cfg, e)}
		if d.cfg.Ranks > 1 {
			envelope["attention_dp_rank"] = d.rank
		}
		d.next++
		data, err := encode(envelope)
		if err != nil || faults.CorruptEvents {
			data = []byte(garbage)
		}
		if !faults.DropEvents {
			d.buffer = appendBounded(d.buffer, data, d.cfg.ReplayBuffer)
		}
	}
}

func (d *eventBuffer) subscriberCount() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.drained {
		return 1
	}
	return 0
}

func (d *eventBuffer) take() (events [][]byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	events = d.buffer
	d.buffer = nil
	d.drained = true
	return events
}

func (x *exchange) trtllmDrain() error {
	var events [][]byte
	for _, s := range x.ranks {
		if d, ok := s.events.sink.(*eventBuffer); ok {
			events = append(events, d.take()...)
		}
	}
	return x.replyEncoded(http.StatusOK, slices.Concat([]byte("["), bytes.Join(events, []byte(",")), []byte("]")))
}

func trtllmHash(key digest) uint64 { return binary.LittleEndian.Uint64(key[:]) }

// trtllmEvent encodes an event. Like TensorRT-LLM, it leaves out the adapter.
func trtllmEvent(cfg Config, e event) object {
	names, parent := hashes(e, trtllmHash)
	switch {
	case cfg.EventForm == formUnknown:
		return e.unknownForm()
	case e.kind == blocksStored:
		blocks := make([]object, len(names))
		for i, name := range names {
			start, end := e.span(i, i+1, cfg.BlockSize)
			blocks[i] = trtllmBlock(e.source, start, end).with(object{"block_hash": name})
		}
		return object{"type": "stored", "parent_hash": parent, "blocks": blocks}
	case e.kind == blocksRemoved:
		return object{"type": "removed", "block_hashes": names}
	default:
		return object{"type": "created", "num_blocks_per_cache_level": []int{cfg.Blocks, 0}}
	}
}

// trtllmStreamedEvent is the form that goes over ZeroMQ. Its hashes are signed, and it tells of neither adapter nor salt.
func trtllmStreamedEvent(cfg Config, e event) (tag string, fields []field) {
	blocks, parent := hashes(e, func(key digest) int64 { return int64(trtllmHash(key)) })
	switch e.kind {
	case blocksStored:
		start, end := e.span(0, len(e.keys), cfg.BlockSize)
		return "BlockStored", []field{
			{"block_hashes", blocks},
			{"parent_block_hash", parent},
			{"token_ids", e.source.tokens[start:end]},
			{"block_size", cfg.BlockSize},
			{"lora_id", nil},
			{"medium", "GPU"},
			{"lora_name", nil},
		}
	case blocksRemoved:
		return "BlockRemoved", []field{{"block_hashes", blocks}, {"medium", "GPU"}}
	default:
		return "AllBlocksCleared", nil
	}
}

func trtllmBlock(p prompt, start, end int) object {
	type uniqueToken struct {
		ID      int `json:"token_id"`
		ExtraID int `json:"token_extra_id"`
	}
	var tokens []uniqueToken
	var media []object
	for i := start; i < end; i++ {
		tokens = append(tokens, uniqueToken{ID: p.tokens[i]})
		if image, ok := p.images[i]; ok {
			media = append(media, object{"type": "mm_key", "hash": hex.EncodeToString(image[:]), "start_offset": 0})
		}
	}
	return object{"type": "stored_block", "tokens": tokens, "cache_level": 0, "priority": 35, "cache_salt": orNull(p.salt), "mm_keys": media}
}
