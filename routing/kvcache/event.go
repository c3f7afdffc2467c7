package kvcache

// EventType says what happened to an engine's KV cache.
type EventType uint8

// The types of event.
const (
	Stored EventType = iota + 1
	Removed
	Cleared
	// Inexact says that hits depend on more than the indexed blocks, as when the model has sliding-window or Mamba layers.
	Inexact

	// The rest are the changes to a lower [Tier]. Each of their hashes names a chunk, which is one or more of the
	// GPU's blocks, and BlockSize is a chunk's size. A store may give the hashes alone, with a BlockSize of 0.
	StoredInHost
	RemovedFromHost
	StoredInStorage
	RemovedFromStorage
)

// Event is a change to the full-attention blocks in an engine's cache, whichever engine reported it.
type Event struct {
	Type EventType
	// Hashes are the engine's own names of the blocks, parents first. They serve only as handles.
	Hashes []uint64

	// The rest describes a Stored event.
	Parent    uint64
	HasParent bool
	BlockSize int
	// Tokens holds BlockSize ids for each leading block whose content follows from its tokens.
	// Blocks beyond it, such as those with media, and all their descendants, can never be matched.
	Tokens []uint32
	// Adapter and Salt keep equal tokens apart. They count only where there is no parent.
	Adapter, Salt string
	// Counted says that each copy of a block has its own Stored and its own Removed.
	Counted bool
}
