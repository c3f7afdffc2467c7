package cluster

import (
	"bytes"
	"slices"

	"github.com/hashicorp/memberlist"
)

// rotate makes keys the ring's, with no moment at which one that stays is missing.
// The ring refuses only a key of the wrong size, and the removal of the one in use.
func rotate(ring *memberlist.Keyring, keys [][]byte) {
	for _, key := range keys {
		_ = ring.AddKey(key)
	}
	_ = ring.UseKey(keys[0])
	for _, old := range slices.Clone(ring.GetKeys()) {
		if !slices.ContainsFunc(keys, func(key []byte) bool { return bytes.Equal(key, old) }) {
			_ = ring.RemoveKey(old)
		}
	}
}
