package prompt

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/warmgate/warmgate/internal/openai"
)

const (
	tokenBytes  = 4 // of English or code, with today's tokenizers
	chunkBytes  = ChunkTokens * tokenBytes
	linkBytes   = 8
	wordBytes   = 8
	mediaTokens = 512 // the right order of size for most vision models
)

// billingHeader starts a line that some clients put first and change on every request. vLLM removes that line.
const billingHeader = "x-anthropic-billing-header"

// chunker cuts a stream of text into chunks, and hashes each chunk together with the hash before it. Each such
// hash is a link of the chain.
type chunker struct {
	chain   []uint64
	plain   int                          // links before the first media part
	pending int                          // bytes in the open chunk
	buffer  [linkBytes + chunkBytes]byte // the last link, then the open chunk
}

func (c *chunker) tokens() int {
	return len(c.chain)*ChunkTokens + (c.pending+tokenBytes-1)/tokenBytes
}

func (c *chunker) write(b []byte) {
	for len(b) > 0 {
		n := copy(c.buffer[linkBytes+c.pending:], b)
		b = b[n:]
		c.pending += n
		if c.pending == chunkBytes {
			link := xxhash.Sum64(c.buffer[:])
			binary.LittleEndian.PutUint64(c.buffer[:], link)
			c.chain = append(c.chain, link)
			c.pending = 0
		}
	}
}

// mix makes every later link depend on hash, without adding to the length of the text.
func (c *chunker) mix(hash uint64) {
	var pair [2 * linkBytes]byte
	copy(pair[:], c.buffer[:linkBytes])
	binary.LittleEndian.PutUint64(pair[linkBytes:], hash)
	binary.LittleEndian.PutUint64(c.buffer[:], xxhash.Sum64(pair[:]))
}

func (c *chunker) token(id uint32) {
	var b [tokenBytes]byte
	binary.LittleEndian.PutUint32(b[:], id)
	c.write(b[:])
}

// startMessage writes a role, padded to about the length of the markers that a template puts around it.
func (c *chunker) startMessage(role raw) {
	c.token(0)
	c.write(role)
	c.token(0)
}

func (c *chunker) media(source raw) {
	c.plain = min(c.plain, len(c.chain))
	c.mix(xxhash.Sum64(source))
	var blank [mediaTokens * tokenBytes]byte
	c.write(blank[:])
}

// compactJSON writes JSON that templates print as JSON, leaving out the white space between its tokens.
func (c *chunker) compactJSON(value raw) {
	for piece := range openai.Compact(value) {
		c.unescaped(piece)
	}
}

func (c *chunker) text(quoted raw) {
	text := []byte(quoted[1 : len(quoted)-1])
	if bytes.HasPrefix(text, []byte(billingHeader)) {
		_, text, _ = bytes.Cut(text, []byte(`\n`))
	}
	c.unescaped(text)
}

// unescaped writes text with its JSON escapes resolved, since clients differ in what they escape.
func (c *chunker) unescaped(text []byte) {
	for len(text) > 0 {
		switch text = c.copyFast(text); {
		case len(text) == 0:
		case text[0] != '\\' || len(text) == 1:
			n := min(len(text), wordBytes)
			if i := bytes.IndexByte(text[1:n], '\\'); i >= 0 {
				n = 1 + i
			}
			c.write(text[:n])
			text = text[n:]
		default:
			r, size := unescape(text)
			var b [utf8.UTFMax]byte
			c.write(utf8.AppendRune(b[:0], r))
			text = text[size:]
		}
	}
}

// copyFast copies plain text and two-byte escapes into the open chunk, eight bytes at a time, and returns the text
// that is left. It stops before the chunk is full. Source code has an escape every few bytes, so a function call
// for each would be too slow.
func (c *chunker) copyFast(text []byte) []byte {
	const ones = 0x0101010101010101
	from, to := 0, linkBytes+c.pending
	for from+wordBytes < len(text) && to+wordBytes < len(c.buffer) {
		word := binary.LittleEndian.Uint64(text[from:])
		binary.LittleEndian.PutUint64(c.buffer[to:], word)
		word ^= ones * '\\'
		backslashes := (word - ones) &^ word & (ones << 7) // Only the lowest set bit is reliable.
		if backslashes == 0 {
			from, to = from+wordBytes, to+wordBytes
			continue
		}
		plain := bits.TrailingZeros64(backslashes) / 8
		from, to = from+plain, to+plain
		short := shortEscapes[text[from+1]]
		if short == 0 {
			break
		}
		c.buffer[to] = short
		from, to = from+2, to+1
	}
	c.pending = to - linkBytes
	return text[from:]
}

var shortEscapes = [256]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', '"': '"', '\\': '\\', '/': '/'}

// unescape reads the escape at the start of b, which has at least two bytes.
func unescape(b []byte) (r rune, size int) {
	const long = len(`\u0000`)
	r, ok := codeUnit(b)
	if !ok {
		return rune(shortEscapes[b[1]]), 2
	}
	if utf16.IsSurrogate(r) {
		if low, ok := codeUnit(b[long:]); ok {
			return utf16.DecodeRune(r, low), 2 * long
		}
	}
	return r, long
}

func codeUnit(b []byte) (unit rune, ok bool) {
	if len(b) < len(`\u0000`) || b[0] != '\\' || b[1] != 'u' {
		return 0, false
	}
	var decoded [2]byte
	_, err := hex.Decode(decoded[:], b[2:6])
	return rune(binary.BigEndian.Uint16(decoded[:])), err == nil
}
