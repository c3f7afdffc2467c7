package engine

import (
	"errors"
	"fmt"

	"github.com/tinylib/msgp/msgp"
)

// ErrUndecodable marks events that are corrupt or of an unknown form. Its text never quotes a prompt's tokens.
var ErrUndecodable = errors.New("undecodable KV events")

// packItem is a msgpack scalar, or the head of an array or map.
type packItem struct {
	kind  msgp.Type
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

// next reads a scalar, or the head of an array or map. Both kinds of integer read as msgp.IntType.
func (u *unpacker) next() packItem {
	item := packItem{kind: msgp.NextType(u.rest)}
	var count uint32
	var err error
	switch item.kind {
	case msgp.UintType:
		item.kind = msgp.IntType
		item.n, u.rest, err = msgp.ReadUint64Bytes(u.rest)
	case msgp.IntType:
		var signed int64
		signed, u.rest, err = msgp.ReadInt64Bytes(u.rest)
		item.n = uint64(signed)
	case msgp.StrType:
		item.bytes, u.rest, err = msgp.ReadStringZC(u.rest)
	case msgp.BinType:
		item.bytes, u.rest, err = msgp.ReadBytesZC(u.rest)
	case msgp.ArrayType:
		count, u.rest, err = msgp.ReadArrayHeaderBytes(u.rest)
		item.n = uint64(count)
	case msgp.MapType:
		count, u.rest, err = msgp.ReadMapHeaderBytes(u.rest)
		item.n = uint64(count)
	default:
		u.rest, err = msgp.Skip(u.rest)
	}
	// A count that the bytes left could not hold is refused, so that loops over it end soon.
	if err != nil || uint64(count) > uint64(len(u.rest)) {
		u.fail("the batch is cut short, or is not msgpack")
		return packItem{kind: msgp.NilType}
	}
	return item
}

// children is how many values follow as parts of this one.
func (i packItem) children() uint64 {
	switch i.kind {
	case msgp.ArrayType:
		return i.n
	case msgp.MapType:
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
func (u *unpacker) expect(kind msgp.Type, what string) packItem {
	item := u.next()
	if item.kind != kind && item.kind != msgp.NilType {
		u.fail("%s has an unknown form", what)
		return packItem{kind: msgp.NilType}
	}
	return item
}
