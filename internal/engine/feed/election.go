package feed

import "github.com/warmgate/warmgate/routing/kvcache"

// CutOff is the problem of a feed whose router has stopped reading because of a partition.
const CutOff = "they are left to the routers that this one is cut off from"

// Poll is the result of one poll of TensorRT-LLM. Routers send these to one another.
type Poll struct {
	Interruption string // why the engine may have restarted before the batches
	Unanswered   bool
	Undecodable  string // why the whole reply could not be read
	Batches      []Batch
}

// Batch is one of TensorRT-LLM's numbered events, translated for the index.
type Batch struct {
	Rank        int
	ID          uint64
	Events      []kvcache.Event
	Undecodable string
}

// Size is roughly the bytes that p takes to send.
func (p Poll) Size() int {
	size := 32 + len(p.Interruption) + len(p.Undecodable)
	for _, batch := range p.Batches {
		for _, e := range batch.Events {
			size += 48 + 9*len(e.Hashes) + 5*len(e.Tokens) + len(e.Salt)
		}
	}
	return size
}

// An Election decides which of several routers polls an engine that deletes its events on read. No method blocks.
type Election interface {
	// Elected is called between polls. Once it has returned true, no other router polls until it returns false.
	Elected() bool
	// Share sends a poll to the other routers, and Shared receives theirs.
	Share(Poll)
	Shared() <-chan Poll
	// RecordGap notes a gap in this router's own polls, which a second reader would cause.
	RecordGap()
	Close()
}

// alone is the Election of a router that is not in a cluster.
type alone struct{}

func (alone) Elected() bool       { return true }
func (alone) Share(Poll)          {}
func (alone) Shared() <-chan Poll { return nil }
func (alone) RecordGap()          {}
func (alone) Close()              {}
