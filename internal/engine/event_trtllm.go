package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warmgate/warmgate/routing/kvcache"
)

const (
	// defaultBlockSize is TensorRT-LLM's default.
	defaultBlockSize = 32
	// maxKnownBlocks bounds PollDecoder.knownBlocks, at about 80 MB.
	maxKnownBlocks = 1 << 18
)

// PollDecoder decodes the events of one TensorRT-LLM rank. Its zero value is ready for use. Use a new one after
// the engine restarts.
type PollDecoder struct {
	// LikelyBlockSize is assumed until an event shows the real one. It may be 0.
	LikelyBlockSize int

	// Each attention window and group of layers has its own blocks. The decoder follows only the first group of
	// the largest window.
	window, group int
	hasGroup      bool
	blockSize     int
	// knownBlocks holds each block's Stored event, because the event for a block that moves back to the GPU gives
	// only its hash. It is nil until an event shows that the engine has a lower cache tier.
	knownBlocks map[uint64]kvcache.Event
}

// Decode translates an event into those of the index, or returns ErrUndecodable.
func (d *PollDecoder) Decode(e PolledEvent) ([]kvcache.Event, error) {
	if e.Data == nil {
		return nil, fmt.Errorf("%w: an event has no data", ErrUndecodable)
	}
	if e.maxWindow > d.window {
		followedSmaller := d.hasGroup && d.blockSize > 0
		*d = (PollDecoder{LikelyBlockSize: d.LikelyBlockSize, window: e.maxWindow})
		if followedSmaller {
			return nil, fmt.Errorf("%w: the blocks so far were those of a sliding window", ErrUndecodable)
		}
	}
	if e.Window != d.window || d.hasGroup && e.Group != d.group {
		return []kvcache.Event{{Type: kvcache.Inexact}}, nil
	}
	d.group = e.Group
	d.hasGroup = true

	events, err := d.decode(e.Data)
	if err == nil && d.knownBlocks != nil {
		events = append(events, kvcache.Event{Type: kvcache.Inexact})
	}
	return events, err
}

func (d *PollDecoder) decode(data *polledData) ([]kvcache.Event, error) {
	switch {
	case data.Type == "created":
		d.knownBlocks = nil
		if len(data.Levels) > 1 && slices.Max(data.Levels[1:]) > 0 {
			d.noteLowerTier()
		}
		return []kvcache.Event{{Type: kvcache.Cleared}}, nil
	case data.Type == "stored" && data.Blocks != nil:
		return d.store(data)
	case data.Type == "removed" && data.Hashes != nil:
		hashes := make([]uint64, len(data.Hashes))
		for i, hash := range data.Hashes {
			hashes[i] = uint64(hash)
			delete(d.knownBlocks, hashes[i])
		}
		return []kvcache.Event{{Type: kvcache.Removed, Hashes: hashes}}, nil
	case data.Type == "updated":
		return d.move(data), nil
	}
	return nil, fmt.Errorf("%w: an event of type %.40q has an unknown form", ErrUndecodable, data.Type)
}

func (d *PollDecoder) store(data *polledData) ([]kvcache.Event, error) {
	blocks := data.Blocks
	if len(blocks) == 0 {
		return nil, nil
	}
	// No event states the block size, and the last block may be short. A block with another after it is always
	// full.
	if first := len(blocks[0].Tokens); len(blocks) > 1 || first == cmp.Or(d.blockSize, d.LikelyBlockSize, defaultBlockSize) {
		d.blockSize = max(d.blockSize, first)
	}
	stored := kvcache.Event{Type: kvcache.Stored, BlockSize: d.blockSize}
	if data.Parent != nil {
		stored.Parent, stored.HasParent = uint64(*data.Parent), true
	}
	stored.Salt, _ = blocks[0].Salt.(string)

	var offloaded []uint64
	textOnly := true
	for _, block := range blocks {
		if block.Hash == nil || len(block.Tokens) == 0 || block.Tokens[0].ID == nil {
			return nil, fmt.Errorf("%w: a stored block has no hash or no tokens", ErrUndecodable)
		}
		if len(block.Tokens) != d.blockSize {
			break
		}
		stored.Hashes = append(stored.Hashes, uint64(*block.Hash))
		textOnly = textOnly && block.textOnly()
		if textOnly {
			for _, token := range block.Tokens {
				stored.Tokens = append(stored.Tokens, uint32(*token.ID))
			}
		}
		if block.Level > 0 {
			d.noteLowerTier()
			offloaded = append(offloaded, uint64(*block.Hash))
		}
	}
	if len(stored.Hashes) == 0 {
		return nil, nil
	}
	d.remember(stored)
	if offloaded != nil { // Offloaded blocks are stored and then removed, because their children's keys depend on them.
		return []kvcache.Event{stored, {Type: kvcache.Removed, Hashes: offloaded}}, nil
	}
	return []kvcache.Event{stored}, nil
}

// textOnly reports whether a block's content depends only on its tokens and on a salt that a request could set.
func (b *polledBlock) textOnly() bool {
	for _, token := range b.Tokens {
		if token.Extra != 0 || token.ID == nil || uint64(*token.ID) >= notAToken {
			return false
		}
	}
	_, named := b.Salt.(string)
	return len(b.Media) == 0 && (named || b.Salt == nil)
}

func (d *PollDecoder) move(data *polledData) []kvcache.Event {
	if data.Move == nil || data.Move.From == data.Move.To { // Only its priority changed.
		return nil
	}
	d.noteLowerTier()
	if data.Move.To > 0 {
		return []kvcache.Event{{Type: kvcache.Removed, Hashes: []uint64{uint64(data.Hash)}}}
	}
	if stored, ok := d.knownBlocks[uint64(data.Hash)]; ok {
		return []kvcache.Event{stored}
	}
	return nil
}

func (d *PollDecoder) noteLowerTier() {
	if d.knownBlocks == nil {
		d.knownBlocks = map[uint64]kvcache.Event{}
	}
}

func (d *PollDecoder) remember(stored kvcache.Event) {
	if d.knownBlocks == nil {
		return
	}
	block, tokens := stored, stored.Tokens
	for _, hash := range stored.Hashes {
		if len(d.knownBlocks) >= maxKnownBlocks {
			return
		}
		n := min(len(tokens), d.blockSize)
		block.Hashes = []uint64{hash}
		block.Tokens = slices.Clone(tokens[:n])
		tokens = tokens[n:]
		d.knownBlocks[hash] = block
		block.Parent, block.HasParent = hash, true
	}
}
