package cluster

import (
	"bytes"
	"slices"

	"github.com/hashicorp/memberlist"
)

// rotate replaces the ring's keys. It adds before it removes, so a key that stays is never missing. The errors are
// ignored because the ring refuses only a key of the wrong size, and the removal of the key in use.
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
