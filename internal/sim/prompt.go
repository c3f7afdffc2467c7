package sim

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

type digest = [sha256.Size]byte

// prompt is all that decides what the model computes, and whose cache entries it may share.
type prompt struct {
	tokens  []int
	images  map[int]digest // by the position of each one's placeholder token
	adapter string
	salt    string

	continued string // the text of the message that SGLang is asked to continue
}

func textPrompt(text string) prompt { return prompt{tokens: vocabulary().encode(text)} }

// extendKeys appends the cache keys of the full blocks that keys does not cover yet.
// Each key is chained to the one before, so it stands for the whole prefix.
func (p prompt) extendKeys(keys []digest, blockSize int) []digest {
	for start := len(keys) * blockSize; start+blockSize <= len(p.tokens); start += blockSize {
		var parent []byte
		if start == 0 {
			parent = fmt.Appendf(nil, "%q%q", p.adapter, p.salt)
		} else {
			parent = keys[len(keys)-1][:]
		}
		keys = append(keys, p.hash(parent, start, start+blockSize))
	}
	return keys
}

// seedAt returns the model's state after the first n tokens. The salt is left out: it splits the cache and nothing else.
func (p prompt) seedAt(n int) seed {
	s := seed(0).thenBytes([]byte(p.adapter)).then(-2)
	placeholder := vocabulary().ids[imagePlaceholder]
	for i, id := range p.tokens[:n] {
		s = s.then(id)
		if id == placeholder {
			image := p.images[i]
			s = s.thenBytes(image[:])
		}
	}
	return s
}

func (p prompt) hash(prefix []byte, start, end int) digest {
	data := append(make([]byte, 0, len(prefix)+2*(end-start)), prefix...)
	for i := start; i < end; i++ {
		data = binary.AppendVarint(data, int64(p.tokens[i]))
		if image, ok := p.images[i]; ok {
			data = append(data, image[:]...)
		}
	}
	return sha256.Sum256(data)
}
