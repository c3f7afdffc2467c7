package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warmgate/warmgate/routing/kvcache"
)

const (
	// usualBlockSize is TensorRT-LLM's default.
	usualBlockSize = 32
	// maxShelved bounds the blocks remembered for their return from a lower tier, at some 80 MB.
	maxShelved = 1 << 18
)

// DrainDecoder reads the events of one TensorRT-LLM rank, for one life of the engine.
// Its zero value is ready for use.
type DrainDecoder struct {
	// LikelyBlockSize is assumed until an event shows the real one. It may be 0.
	LikelyBlockSize int

	// Each window and group of layers has blocks of its own. The first group of the largest window is followed.
	window, group int
	following     bool
	blockSize     int
	// shelf holds each block as a Stored event, because one that moves back to the GPU is only named.
	// It is nil until a lower tier shows.
	shelf map[uint64]kvcache.Event
}

// Decode returns what an event means, or else ErrUndecodable.
func (d *DrainDecoder) Decode(e Drained) ([]kvcache.Event, error) {
	if e.Data == nil {
		return nil, fmt.Errorf("%w: an event has no data", ErrUndecodable)
	}
	if e.widest > d.window {
		misled := d.following && d.blockSize > 0
		*d = (DrainDecoder{LikelyBlockSize: d.LikelyBlockSize, window: e.widest})
		if misled {
			return nil, fmt.Errorf("%w: the blocks so far were those of a sliding window", ErrUndecodable)
		}
	}
	if e.Window != d.window || d.following && e.Group != d.group {
		return []kvcache.Event{{Type: kvcache.Inexact}}, nil
	}
	d.group, d.following = e.Group, true

	events, err := d.decode(e.Data)
	if err == nil && d.shelf != nil {
		events = append(events, kvcache.Event{Type: kvcache.Inexact})
	}
	return events, err
}

func (d *DrainDecoder) decode(data *drainedData) ([]kvcache.Event, error) {
	switch {
	case data.Type == "created":
		d.shelf = nil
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
			delete(d.shelf, hashes[i])
		}
		return []kvcache.Event{{Type: kvcache.Removed, Hashes: hashes}}, nil
	case data.Type == "updated":
		return d.move(data), nil
	}
	return nil, fmt.Errorf("%w: an event of type %.40q has an unknown form", ErrUndecodable, data.Type)
}

func (d *DrainDecoder) store(data *drainedData) ([]kvcache.Event, error) {
	blocks := data.Blocks
	if len(blocks) == 0 {
		return nil, nil
	}
	// No event gives the block size, and a last block may be short. One that has a successor is whole.
	if first := len(blocks[0].Tokens); len(blocks) > 1 || first == cmp.Or(d.blockSize, d.LikelyBlockSize, usualBlockSize) {
		d.blockSize = max(d.blockSize, first)
	}
	stored := kvcache.Event{Type: kvcache.Stored, BlockSize: d.blockSize}
	if data.Parent != nil {
		stored.Parent, stored.HasParent = uint64(*data.Parent), true
	}
	stored.Salt, _ = blocks[0].Salt.(string)

	var offloaded []uint64
	plain := true
	for _, block := range blocks {
		if block.Hash == nil || len(block.Tokens) == 0 || block.Tokens[0].ID == nil {
			return nil, fmt.Errorf("%w: a stored block has no hash or no tokens", ErrUndecodable)
		}
		if len(block.Tokens) != d.blockSize {
			break
		}
		stored.Hashes = append(stored.Hashes, uint64(*block.Hash))
		if plain = plain && block.plain(); plain {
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
	d.shelve(stored)
	if offloaded != nil { // They are stored first, as links in the chain.
		return []kvcache.Event{stored, {Type: kvcache.Removed, Hashes: offloaded}}, nil
	}
	return []kvcache.Event{stored}, nil
}

// plain reports whether a block's content follows from its tokens and a salt that a request could name.
func (b *drainedBlock) plain() bool {
	for _, token := range b.Tokens {
		if token.Extra != 0 || token.ID == nil || uint64(*token.ID) >= notAToken {
			return false
		}
	}
	_, named := b.Salt.(string)
	return len(b.Media) == 0 && (named || b.Salt == nil)
}

func (d *DrainDecoder) move(data *drainedData) []kvcache.Event {
	if data.Move == nil || data.Move.From == data.Move.To { // Only its priority changed.
		return nil
	}
	d.noteLowerTier()
	if data.Move.To > 0 {
		return []kvcache.Event{{Type: kvcache.Removed, Hashes: []uint64{uint64(data.Hash)}}}
	}
	if stored, ok := d.shelf[uint64(data.Hash)]; ok {
		return []kvcache.Event{stored}
	}
	return nil
}

func (d *DrainDecoder) noteLowerTier() {
	if d.shelf == nil {
		d.shelf = map[uint64]kvcache.Event{}
	}
}

func (d *DrainDecoder) shelve(stored kvcache.Event) {
	if d.shelf == nil {
		return
	}
	block, tokens := stored, stored.Tokens
	for _, hash := range stored.Hashes {
		if len(d.shelf) >= maxShelved {
			return
		}
		n := min(len(tokens), d.blockSize)
		block.Hashes, block.Tokens, tokens = []uint64{hash}, slices.Clone(tokens[:n]), tokens[n:]
		d.shelf[hash] = block
		block.Parent, block.HasParent = hash, true
	}
}
