package sim

import (
	"bytes"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// The values of Config.EventForm.
const (
	formMap     = "map"
	formArray   = "array"
	formUnknown = "unknown"
)

// garbage is neither MessagePack nor JSON.
const garbage = "\xc1 corrupted by a simulated fault"

type eventKind int

const (
	blocksStored eventKind = iota
	blocksRemoved
	cacheCleared
	cacheCreated // on the first request; only TensorRT-LLM reports it
	blocksOffloaded
	offloadRemoved
)

// event is one change to a cache, before it is encoded in an engine's format.
type event struct {
	kind eventKind
	keys []digest

	// Stored blocks are a run of a sequence's blocks.
	source prompt
	first  int     // the index of the run's first block
	parent *digest // the key of the block before the run; nil if first is 0
}

// span returns the positions in the source of the stored blocks from i up to j.
func (e event) span(i, j, blockSize int) (start, end int) {
	return (e.first + i) * blockSize, (e.first + j) * blockSize
}

// hashes converts the event's keys and its parent's key to an engine's type of block hash.
func hashes[T any](e event, name func(digest) T) (blocks []T, parent *T) {
	for _, key := range e.keys {
		blocks = append(blocks, name(key))
	}
	if e.parent != nil {
		parent = new(name(*e.parent))
	}
	return blocks, parent
}

// unknownForm encodes e in a format that no engine uses, to test how a router copes with one.
func (e event) unknownForm() map[string]any {
	ids, _ := hashes(e, func(key digest) []byte { return key[:] })
	return map[string]any{"op": int(e.kind), "ids": ids}
}

// eventSink delivers one rank's events to clients. publish must not block, or keep the slice.
type eventSink interface {
	publish([]event, Faults)
	subscriberCount() int
}

// eventFormat gives an event as one of an engine's msgspec structs: the tag, then the fields in order.
type eventFormat func(Config, event) (tag string, fields []field)

type field struct {
	name  string
	value any
}

// pack returns the payload of a batch.
func (format eventFormat) pack(cfg Config, now time.Time, events []event, rank int) []byte {
	var structs []any
	for _, e := range events {
		structs = append(structs, format.inForm(cfg, e))
	}
	var payload bytes.Buffer
	enc := msgpack.NewEncoder(&payload)
	enc.UseCompactInts(true)
	if err := enc.Encode([]any{float64(now.UnixMicro()) / 1e6, structs, rank}); err != nil {
		panic(err) // Formats hold only plain data, which always encodes.
	}
	return payload.Bytes()
}

func (format eventFormat) inForm(cfg Config, e event) any {
	if cfg.EventForm == formUnknown {
		return e.unknownForm()
	}
	tag, fields := format(cfg, e)
	if cfg.EventForm == formMap {
		return orderedMap(append([]field{{"type", tag}}, fields...))
	}
	values := []any{tag}
	for _, f := range fields {
		values = append(values, f.value)
	}
	return values
}

type orderedMap []field

func (m orderedMap) EncodeMsgpack(enc *msgpack.Encoder) error {
	err := enc.EncodeMapLen(len(m))
	for i := 0; i < len(m) && err == nil; i++ {
		err = enc.EncodeMulti(m[i].name, m[i].value)
	}
	return err
}
