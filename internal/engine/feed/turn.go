package feed

import "github.com/warmgate/warmgate/routing/kvcache"

// CutOff is the problem of a feed whose router has given way in a partition.
const CutOff = "they are left to the routers that this one is cut off from"

// Poll is what one poll of TensorRT-LLM brought. Routers send these to one another.
type Poll struct {
	Interruption string // why the engine may have restarted before the batches
	Unanswered   bool
	Undecodable  string // why the whole reply could not be read
	Batches      []Batch
}

// Batch is what one numbered event means.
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

// A Turn says which of several routers polls an engine that forgets what it has told. No method blocks.
type Turn interface {
	// Mine is asked between polls. Once it has said true, no other router polls until it says false.
	Mine() bool
	// Pass gives a poll to the other routers, and Passed has theirs.
	Pass(Poll)
	Passed() <-chan Poll
	// Missed tells of a gap in this router's own polls, which another reader would cause.
	Missed()
	Close()
}

// alone is the turn of a router that has no others.
type alone struct{}

func (alone) Mine() bool          { return true }
func (alone) Pass(Poll)           {}
func (alone) Passed() <-chan Poll { return nil }
func (alone) Missed()             {}
func (alone) Close()              {}
