package kvcache

import (
	"slices"
	"sync/atomic"
	"time"
)

const (
	// maxRecent requests are kept, for at most recentLife: long enough to leave an engine's queue.
	maxRecent  = 128
	recentLife = 2 * time.Minute
	// minEvidence is how many of a store's tokens must equal a request's for the two to be taken as one.
	minEvidence = 16
	// steadyRun is how many stores in a row must find their parents to show that little is still unknown.
	steadyRun = 256
)

// recentRequests is a ring of the prompts just sent to the engine.
type recentRequests struct {
	ring [maxRecent]atomic.Pointer[recentRequest]
	next atomic.Uint32
}

type recentRequest struct {
	keys []Key
	sent time.Time
}

func (r *recentRequests) forget() {
	for i := range r.ring {
		r.ring[i].Store(nil)
	}
}

// Expect tells the index of a prompt that is about to be sent. Engines never announce a reused
// block again, so after missed events only a request can show what its new blocks are joined to.
func (x *Index) Expect(keys []Key, now time.Time) {
	if len(keys) > 1 && x.history.Load() != Complete {
		x.recent.ring[x.recent.next.Add(1)%maxRecent].Store(&recentRequest{slices.Clone(keys), now})
	}
}

// adopt finds the place of a store whose parent is unknown, and returns that parent's key.
//
// The engine has just reused the blocks before that place, so they are cached too. Their hashes are
// unknown and their evictions will pass unseen; since engines evict a prefix from its end, they are
// kept for just as long as something that follows them.
func (x *Index) adopt(e *Event) (key Key, found bool) {
	prefix := x.recent.locate(e)
	x.placed = 0
	if prefix == nil || x.blocks.count+len(prefix) > maxBlocks {
		x.history.Store(Degraded)
		return 0, false
	}
	var b block
	for i, key := range prefix {
		b.hash, b.key, b.flags = key, key, b.flags|inferred // A key can stand for a hash: both are random.
		if i == len(prefix)-1 {
			b.hash, b.copies, b.flags = e.Parent, 1, b.flags&^inferred
		}
		x.add(b, false)
		b = block{parent: b.hash, flags: hasParent}
	}
	x.history.Store(Recovered)
	return prefix[len(prefix)-1], true
}

func (x *Index) notePlaced() {
	x.placed++
	if x.placed == steadyRun {
		x.history.CompareAndSwap(Degraded, Recovered)
	}
}

// locate returns the keys before a store's first block in a recent request, unless the place is in doubt.
func (r *recentRequests) locate(e *Event) (prefix []Key) {
	var contents []uint64
	for tokens := e.Tokens; len(tokens) >= e.BlockSize; tokens = tokens[e.BlockSize:] {
		contents = append(contents, hashTokens(tokens[:e.BlockSize]))
	}
	needed := (minEvidence + e.BlockSize - 1) / e.BlockSize
	if len(contents) < needed {
		return nil
	}
	for i := range r.ring {
		request := r.ring[i].Load()
		if request == nil {
			continue
		}
		if time.Since(request.sent) > recentLife {
			r.ring[i].CompareAndSwap(request, nil)
			continue
		}
		for at := 1; at+needed <= len(request.keys); at++ {
			if !continuesWith(request.keys[at-1:], contents) {
				continue
			}
			if prefix != nil && prefix[len(prefix)-1] != request.keys[at-1] {
				return nil
			}
			prefix = request.keys[:at]
		}
	}
	return prefix
}

// continuesWith reports whether the blocks after keys[0] are these, as far as both go:
// a store may end before the prompt does, or run on into generated text.
func continuesWith(keys []Key, contents []uint64) bool {
	for i := range min(len(keys)-1, len(contents)) {
		if link(keys[i], contents[i]) != keys[i+1] {
			return false
		}
	}
	return true
}
