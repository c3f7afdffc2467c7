package engine

import (
	"encoding/binary"
	"math"
)

// The tags of vLLM's and SGLang's events.
const (
	tagStored  = "BlockStored"
	tagRemoved = "BlockRemoved"
	tagCleared = "AllBlocksCleared"
)

// positions names the fields that follow the tag in the array form.
var positions = map[string][]string{
	tagStored: {
		"block_hashes", "parent_block_hash", "token_ids", "block_size", "lora_id", "medium", "lora_name",
		"extra_keys", "group_idx", "kv_cache_spec_kind", "kv_cache_spec_sliding_window", "locality", "ownership",
	},
	tagRemoved: {"block_hashes", "medium", "group_idx", "locality", "ownership"},
}

// notAToken replaces an id that no vocabulary has.
const notAToken = math.MaxUint32

// wireEvent is an event as vLLM or SGLang wrote it. Its byte slices point into the batch.
type wireEvent struct {
	tag                           []byte
	hashes                        []uint64
	tokens                        []uint32
	parent, blockSize, group      uint64
	hasParent, hasAdapterID       bool
	sawHashes, sawParent, sawIDs  bool
	looksAhead                    bool // a block's hash covers tokens beyond it
	medium, locality, owner, spec []byte
	adapter, salt                 []byte
	extraKeys                     []byte // still encoded, because decoding them needs the adapter's name
}

// read decodes one event in the map form or the array form. It appends to the hashes and tokens already in w.
func (w *wireEvent) read(u *unpacker) {
	switch head := u.next(); {
	case head.kind == packMap:
		for i := uint64(0); i < head.n && u.err == nil; i++ {
			w.readField(u, string(u.expect(packString, "a key").bytes))
		}
	case head.kind == packArray && head.n > 0:
		w.readField(u, "type")
		names := positions[string(w.tag)]
		names = names[:min(uint64(len(names)), head.n-1)]
		for _, name := range names {
			w.readField(u, name)
		}
		u.skip(head.n - 1 - uint64(len(names)))
	default:
		u.fail("an event is neither an array nor a map")
	}
}

func (w *wireEvent) readField(u *unpacker, name string) {
	switch name {
	case "type":
		w.tag = u.expect(packString, "type").bytes
	case "block_hashes":
		w.readHashes(u)
	case "parent_block_hash":
		w.sawParent = true
		w.parent, w.hasParent = readHash(u)
	case "token_ids":
		w.readTokens(u)
	case "block_size":
		w.blockSize = u.expect(packInt, "block_size").n
	case "lora_id":
		w.hasAdapterID = u.expect(packInt, "lora_id").kind == packInt
	case "medium":
		w.medium = u.expect(packString, "medium").bytes
	case "lora_name":
		w.readAdapter(u)
	case "cache_salt":
		w.salt = u.expect(packString, "cache_salt").bytes
	case "extra_keys":
		w.extraKeys = u.skip(1)
	case "group_idx":
		w.group = u.expect(packInt, "group_idx").n
	case "kv_cache_spec_kind":
		w.spec = u.expect(packString, "kv_cache_spec_kind").bytes
	case "locality":
		w.locality = u.expect(packString, "locality").bytes
	case "ownership":
		w.owner = u.expect(packString, "ownership").bytes
	case "lookahead_token_ids":
		item := u.next()
		w.looksAhead = w.looksAhead || item.children() > 0
		u.skip(item.children())
	default:
		u.skip(1)
	}
}

// readAdapter reads lora_name. SGLang's array form has a map of metadata at that position instead.
func (w *wireEvent) readAdapter(u *unpacker) {
	switch item := u.next(); item.kind {
	case packNil, packString:
		w.adapter = item.bytes
	case packMap:
		for range item.n {
			if string(u.expect(packString, "a key").bytes) == "cache_salt" {
				w.salt = u.expect(packString, "cache_salt").bytes
			} else {
				u.skip(1)
			}
		}
	default:
		u.fail("lora_name has an unknown form")
	}
}

func (w *wireEvent) readHashes(u *unpacker) {
	list := u.expect(packArray, "block_hashes")
	w.sawHashes = list.kind == packArray
	for range list.n {
		hash, ok := readHash(u)
		if !ok {
			u.fail("a block has no hash")
			return
		}
		w.hashes = append(w.hashes, hash)
	}
}

func readHash(u *unpacker) (hash uint64, present bool) {
	switch item := u.next(); {
	case item.kind == packInt:
		return item.n, true
	case item.kind == packBinary && len(item.bytes) >= 8: // vLLM makes its integer hashes from the same eight bytes.
		return binary.BigEndian.Uint64(item.bytes[len(item.bytes)-8:]), true
	case item.kind != packNil:
		u.fail("a block hash has an unknown form")
	}
	return 0, false
}

func (w *wireEvent) readTokens(u *unpacker) {
	w.sawIDs = true
	for range u.expect(packArray, "token_ids").n {
		item := u.next()
		if item.kind == packArray && item.n == 2 { // EAGLE pairs each token with the next.
			item = u.next()
			w.looksAhead = true
			u.skip(1)
		}
		if item.kind != packInt {
			u.fail("a token id has an unknown form")
			return
		}
		w.tokens = append(w.tokens, uint32(min(item.n, notAToken)))
	}
}

// readExtraKeys finds vLLM's salt, and counts the leading blocks whose hashes cover nothing but
// tokens, adapter and salt. The keys are untagged: an adapter's name, media, a salt, embeddings.
func (w *wireEvent) readExtraKeys() (textBlocks int) {
	u := unpacker{rest: w.extraKeys}
	list := u.next()
	if list.kind == packNil || list.kind == packArray && list.n == 0 {
		return len(w.hashes)
	}
	if list.kind != packArray || list.n != uint64(len(w.hashes)) {
		return 0
	}
	for block := range w.hashes {
		named := len(w.adapter) == 0
		salted := block > 0 || w.hasParent
		for range u.expect(packArray, "extra_keys").n {
			switch key := u.next(); {
			case key.kind != packString:
				return block
			case !named && string(key.bytes) == string(w.adapter):
				named = true
			case !salted:
				w.salt = key.bytes
				salted = true
			default:
				return block
			}
		}
		if u.err != nil {
			return block
		}
	}
	return len(w.hashes)
}
