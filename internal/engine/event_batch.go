package engine

import (
	"slices"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// sglangMediaIDs is where the ids start that SGLang puts in the place of media.
const sglangMediaIDs = 1_000_000

// maxReusedBuffer is the largest buffer, in elements, that a decoder keeps between batches.
const maxReusedBuffer = 1 << 18

// BatchDecoder decodes the msgpack batches that one rank publishes. Use a new one after the engine restarts.
type BatchDecoder struct {
	kind inference.Engine
	// Groups of layers use the same hashes, and a removal does not say what kind of attention its group has. So
	// the decoder follows only the first full-attention group that stores a block.
	group     uint64
	blockSize int // 0 until that group is known

	events  []kvcache.Event
	hashes  []uint64
	tokens  []uint32
	inexact bool
}

// NewBatchDecoder returns a decoder for an engine of that kind.
func NewBatchDecoder(kind inference.Engine) *BatchDecoder { return &BatchDecoder{kind: kind} }

// Decode returns a batch's events, which are valid until the next call, or else ErrUndecodable.
func (d *BatchDecoder) Decode(batch []byte) ([]kvcache.Event, error) {
	clear(d.events)
	d.events = reuseBuffer(d.events)
	d.hashes = reuseBuffer(d.hashes)
	d.tokens = reuseBuffer(d.tokens)
	d.inexact = false

	u := &unpacker{rest: batch}
	head := u.next()
	if head.kind != packArray || head.n < 2 {
		u.fail("the batch is not an array of a time and events")
		return nil, u.err
	}
	u.skip(1)
	for n := u.expect(packArray, "the list of events").n; n > 0 && u.err == nil; n-- {
		d.decodeEvent(u)
	}
	u.skip(head.n - 2)
	if len(u.rest) > 0 {
		u.fail("bytes follow the batch")
	}
	if u.err != nil {
		return nil, u.err
	}
	if d.inexact {
		d.events = append(d.events, kvcache.Event{Type: kvcache.Inexact})
	}
	return d.events, nil
}

// reuseBuffer empties a buffer for reuse, or drops it if one large batch has made it too big to keep.
func reuseBuffer[T any](buffer []T) []T {
	if cap(buffer) > maxReusedBuffer {
		return nil
	}
	return buffer[:0]
}

func (d *BatchDecoder) decodeEvent(u *unpacker) {
	w := wireEvent{hashes: d.hashes, tokens: d.tokens}
	w.read(u)
	if u.err != nil {
		return
	}
	// All of a batch's events share two buffers, so w keeps only the part that it appended.
	d.hashes, w.hashes = w.hashes, slices.Clip(w.hashes[len(d.hashes):])
	d.tokens, w.tokens = w.tokens, slices.Clip(w.tokens[len(d.tokens):])

	switch tag := string(w.tag); {
	case tag == tagCleared:
		d.events = append(d.events, kvcache.Event{Type: kvcache.Cleared})
	case tag != tagStored && tag != tagRemoved:
		u.fail("an event has the unknown type %.40q", w.tag)
	case !w.fullAttention() || d.blockSize > 0 && w.group != d.group:
		d.inexact = true
	case !w.sawHashes:
		u.fail("an event has no block_hashes")
	case len(w.hashes) == 0:
	case !w.onGPU():
		d.events = append(d.events, d.lowerTierEvent(&w))
	case tag == tagRemoved:
		d.events = append(d.events, kvcache.Event{Type: kvcache.Removed, Hashes: w.hashes})
	case !w.sawParent || !w.sawIDs:
		u.fail("a stored block has no parent_block_hash or no token_ids")
	default:
		d.store(&w)
	}
}

func (d *BatchDecoder) store(w *wireEvent) {
	size := w.wholeBlockSize()
	if size == 0 || size < d.blockSize {
		d.inexact = true
		return
	}
	d.group = w.group
	d.blockSize = size
	d.inexact = d.inexact || w.looksAhead

	e := d.storedEvent(w, size)
	// vLLM never merges equal blocks that were computed side by side. SGLang's tree has one node for them.
	e.Counted = d.kind != inference.SGLang
	d.events = append(d.events, e)
}

// storedEvent translates a store whose blocks are whole, and of that size.
func (d *BatchDecoder) storedEvent(w *wireEvent, size int) kvcache.Event {
	textBlocks := w.readExtraKeys()
	firstMediaID := uint32(notAToken)
	if d.kind == inference.SGLang {
		firstMediaID = sglangMediaIDs
	}
	if i := slices.IndexFunc(w.tokens, func(id uint32) bool { return id >= firstMediaID }); i >= 0 {
		textBlocks = min(textBlocks, i/size)
	}
	if w.hasAdapterID && len(w.adapter) == 0 { // Requests name an adapter, so one with only an id cannot be matched.
		textBlocks = 0
	}
	return kvcache.Event{
		Type: kvcache.Stored, Hashes: w.hashes, Parent: w.parent, HasParent: w.hasParent,
		BlockSize: size, Tokens: w.tokens[:textBlocks*size], Adapter: string(w.adapter), Salt: string(w.salt),
	}
}

// lowerTierEvent translates a store or a removal that is not the GPU's.
func (d *BatchDecoder) lowerTierEvent(w *wireEvent) kvcache.Event {
	stored, removed := kvcache.StoredInStorage, kvcache.RemovedFromStorage
	if w.inHostMemory() {
		stored, removed = kvcache.StoredInHost, kvcache.RemovedFromHost
	}
	if string(w.tag) == tagRemoved {
		return kvcache.Event{Type: removed, Hashes: w.hashes}
	}
	e := kvcache.Event{Hashes: w.hashes} // By default, vLLM's offloading gives nothing else.
	if size := w.wholeBlockSize(); size > 0 && w.sawParent {
		e = d.storedEvent(w, size)
	}
	e.Type = stored
	// A store of vLLM's offloading, which has tokens and no extra keys, is one chunk. vLLM loads it only whole, and knows it by its last hash.
	if n := len(e.Hashes); n > 1 && e.BlockSize > 0 && d.kind == inference.VLLM && len(w.extraKeys) <= 1 {
		e.Hashes = e.Hashes[n-1:]
		e.BlockSize *= n
		e.Tokens = e.Tokens[:len(e.Tokens)-len(e.Tokens)%max(e.BlockSize, 1)]
	}
	return e
}

// wholeBlockSize returns 0 if some blocks were left out, or the event covers only part of a block.
func (w *wireEvent) wholeBlockSize() int {
	size := len(w.tokens) / len(w.hashes)
	if uint64(size) != w.blockSize || size*len(w.hashes) != len(w.tokens) {
		return 0
	}
	return size
}

func (w *wireEvent) onGPU() bool {
	return (len(w.medium) == 0 || string(w.medium) == "GPU") && w.isOwn()
}

// inHostMemory is false for the "cpu" of LMCache and Mooncake, which are stores of their own and announce no evictions.
func (w *wireEvent) inHostMemory() bool {
	return (string(w.medium) == "CPU" || string(w.medium) == "CPU_PINNED") && w.isOwn()
}

// isOwn reports whether the blocks are in the engine's own memory.
func (w *wireEvent) isOwn() bool { return len(w.owner) == 0 && string(w.locality) != "REMOTE" }

func (w *wireEvent) fullAttention() bool {
	switch string(w.spec) {
	case "", "full_attention", "mla_attention", "sink_full_attention":
		return true
	}
	return false
}
