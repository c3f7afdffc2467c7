package main

import (
	"github.com/warmgate/warmgate/routing/kvcache"
)

const (
	blockSize = 16 // vLLM's default

	// A made-up prompt is a system prompt that all share, then blocks of its own.
	sharedBlocks = 32
	ownBlocks    = 128
)

// madeUpPrompt returns prompt number n. Keys are chained, so one token sets all its later blocks apart.
func madeUpPrompt(n int) []uint32 {
	tokens := make([]uint32, (sharedBlocks+ownBlocks)*blockSize)
	renumber(tokens, n)
	return tokens
}

func renumber(tokens []uint32, n int) { tokens[sharedBlocks*blockSize] = uint32(n) }

// A publisher stands in for an engine's events.
type publisher struct{ hashes []uint64 }

// hash names blocks under a root of its own, so that the index's keys differ from them as from an engine's.
func (p *publisher) hash(tokens []uint32) []uint64 {
	p.hashes = kvcache.Keys(p.hashes[:0], kvcache.Root("", "engine"), tokens, blockSize)
	return p.hashes
}

// store announces a prompt's whole blocks.
func (p *publisher) store(index *kvcache.Index, tokens []uint32) {
	hashes := p.hash(tokens)
	index.Apply([]kvcache.Event{{Type: kvcache.Stored, Hashes: hashes, BlockSize: blockSize, Tokens: tokens[:len(hashes)*blockSize]}})
}

// evict removes a made-up prompt's own blocks.
func (p *publisher) evict(index *kvcache.Index, tokens []uint32) {
	index.Apply([]kvcache.Event{{Type: kvcache.Removed, Hashes: p.hash(tokens)[sharedBlocks:]}})
}
