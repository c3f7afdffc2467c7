package engine

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrUndecodable marks events that are corrupt or of an unknown form. Its text never quotes a prompt's tokens.
var ErrUndecodable = errors.New("undecodable KV events")

type packKind uint8

const (
	packNil packKind = iota
	packInt
	packString
	packBinary
	packArray
	packMap
	packOther
)

// packItem is a msgpack scalar, or the head of an array or map.
type packItem struct {
	kind  packKind
	n     uint64 // an integer in two's complement, or a count of elements
	bytes []byte
}

// unpacker reads msgpack in place. Unlike a general decoder, it neither recurses nor allocates. After its first
// error, every value reads as nil.
type unpacker struct {
	rest []byte
	err  error
}

func (u *unpacker) fail(format string, args ...any) {
	u.rest = nil
	if u.err == nil {
		u.err = fmt.Errorf("%w: %s", ErrUndecodable, fmt.Sprintf(format, args...))
	}
}

func (u *unpacker) take(n uint64) (taken []byte) {
	if n > uint64(len(u.rest)) {
		u.fail("the batch is cut short")
		return nil
	}
	taken, u.rest = u.rest[:n], u.rest[n:]
	return taken
}

// number reads an unsigned integer of 1<<log bytes.
func (u *unpacker) number(log byte) uint64 {
	switch b := u.take(1 << log); len(b) {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(binary.BigEndian.Uint16(b))
	case 4:
		return uint64(binary.BigEndian.Uint32(b))
	case 8:
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// container refuses a count that the bytes left could not hold, so loops over it end soon.
func (u *unpacker) container(kind packKind, n uint64) packItem {
	if n > uint64(len(u.rest)) {
		u.fail("the batch is cut short")
		return packItem{}
	}
	return packItem{kind: kind, n: n}
}

func (u *unpacker) next() packItem {
	head := u.take(1)
	if head == nil {
		return packItem{}
	}
	switch c := head[0]; {
	case c < 0x80 || c >= 0xe0:
		return packItem{kind: packInt, n: uint64(int8(c))}
	case 0xcc <= c && c <= 0xcf:
		return packItem{kind: packInt, n: u.number(c - 0xcc)}
	case c < 0x90:
		return u.container(packMap, uint64(c-0x80))
	case c < 0xa0:
		return u.container(packArray, uint64(c-0x90))
	case c < 0xc0:
		return packItem{kind: packString, bytes: u.take(uint64(c - 0xa0))}
	case c == 0xc0:
		return packItem{}
	case c == 0xc1:
		u.fail("the batch is not msgpack")
		return packItem{}
	case c <= 0xc3: // bool
	case c <= 0xc6:
		return packItem{kind: packBinary, bytes: u.take(u.number(c - 0xc4))}
	case c <= 0xc9: // ext
		u.take(1 + u.number(c-0xc7))
	case c <= 0xcb: // float
		u.take(4 << (c - 0xca))
	case c <= 0xd3:
		unused := 64 - 8<<(c-0xd0)
		return packItem{kind: packInt, n: uint64(int64(u.number(c-0xd0)) << unused >> unused)}
	case c <= 0xd8: // fixext
		u.take(1 + 1<<(c-0xd4))
	case c <= 0xdb:
		return packItem{kind: packString, bytes: u.take(u.number(c - 0xd9))}
	case c <= 0xdd:
		return u.container(packArray, u.number(c-0xdc+1))
	default:
		return u.container(packMap, u.number(c-0xde+1))
	}
	return packItem{kind: packOther}
}

// children is how many values follow as parts of this one.
func (i packItem) children() uint64 {
	switch i.kind {
	case packArray:
		return i.n
	case packMap:
		return 2 * i.n
	}
	return 0
}

// skip passes over n whole values, however deep, and returns their bytes.
func (u *unpacker) skip(n uint64) []byte {
	start := u.rest
	for ; n > 0 && u.err == nil; n-- {
		n += u.next().children()
	}
	return start[:len(start)-len(u.rest)]
}

// expect reads a value of the given kind, or nil.
func (u *unpacker) expect(kind packKind, what string) packItem {
	item := u.next()
	if item.kind != kind && item.kind != packNil {
		u.fail("%s has an unknown form", what)
		return packItem{}
	}
	return item
}
