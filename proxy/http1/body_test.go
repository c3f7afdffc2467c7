package http1

import (
	"bufio"
	"bytes"
	"io"
	"math/rand/v2"
	"net/http/httputil"
	"regexp"
	"strings"
	"testing"
)

// pieces cuts a copy of p at seeded places. Seed 0 leaves it whole, and 1 gives single bytes.
func pieces(p []byte, seed uint64) (out [][]byte) {
	random := rand.New(rand.NewPCG(seed, 0))
	for len(p) > 0 {
		n := len(p)
		if seed > 0 {
			n = 1 + random.IntN(int(min(seed, uint64(n))))
		}
		out, p = append(out, bytes.Clone(p[:n])), p[n:]
	}
	return out
}

type decoded struct {
	payload   string
	used      int
	done, bad bool
}

func decode(length int64, wire []byte, seed uint64) (d decoded) {
	body := NewBody(length)
	for _, p := range pieces(wire, seed) {
		payload, used, err := body.Decode(p)
		d = decoded{d.payload + string(payload), d.used + used, body.Done(), err != nil}
		if d.done || d.bad {
			break
		}
	}
	return d
}

var bodies = []struct {
	length int64
	wire   string
	want   decoded
}{
	{0, "next", decoded{"", 0, true, false}},
	{3, "abcnext", decoded{"abc", 3, true, false}},
	{3, "ab", decoded{"ab", 2, false, false}},
	{UntilClose, "0\r\n\r\n", decoded{"0\r\n\r\n", 5, false, false}},
	{Chunked, "1\r\na\r\n0A\r\n0123456789\r\n0\r\n\r\nnext", decoded{"a0123456789", 27, true, false}},
	{Chunked, "1 ;x=y\r\na\r\n0\r\nT: v\r\n\r\n", decoded{"a", 22, true, false}},
	{Chunked, "1\r\na\r\n0\r\n", decoded{"a", 9, false, false}},
	{Chunked, "1\na", decoded{"", 1, false, true}},
	{Chunked, "1;x\na", decoded{"", 3, false, true}},
	{Chunked, "1 1\r\na", decoded{"", 2, false, true}},
	{Chunked, "1\r\nab", decoded{"a", 4, false, true}},
	{Chunked, "\r\n", decoded{"", 0, false, true}},
	{Chunked, "-1\r\n", decoded{"", 0, false, true}},
	{Chunked, "10000000000000001\r\na", decoded{"", 14, false, true}},
}

func TestBodyDecodesHoweverItIsSplit(t *testing.T) {
	for _, c := range bodies {
		for seed := range uint64(8) {
			if got := decode(c.length, []byte(c.wire), seed); got != c.want {
				t.Errorf("%q, seed %d: got %+v, want %+v", c.wire, seed, got, c.want)
			}
		}
	}
}

func TestChunkMetadataIsBounded(t *testing.T) {
	for start, filler := range map[string]string{"": "0", "1": " ", "1;": "x", "0\r\n": "a: b\r\n"} {
		if !decode(Chunked, []byte(start+strings.Repeat(filler, maxChunkMetadata+1)), 0).bad {
			t.Errorf("%q and then endless %q is accepted", start, filler)
		}
	}
}

// RFC 9112 allows both of these in a size line, and net/http neither.
var refusedByNetHTTP = regexp.MustCompile(`[ \t];|[0-9a-fA-F]{17}`)

func FuzzChunksAgreeWithNetHTTP(f *testing.F) {
	for i, c := range bodies {
		f.Add([]byte(c.wire), uint64(i))
	}
	f.Fuzz(func(t *testing.T, wire []byte, seed uint64) {
		got := decode(Chunked, wire, 0)
		if split := decode(Chunked, wire, seed); split != got {
			t.Fatalf("whole %+v, split %+v", got, split)
		}
		if len(wire) > 4000 {
			return // net/http has its own limit on a line.
		}
		rest := bufio.NewReader(bytes.NewReader(wire))
		want, err := io.ReadAll(httputil.NewChunkedReader(rest))
		if err != nil {
			if got.done && !refusedByNetHTTP.Match(wire) {
				t.Fatalf("accepted, but net/http says %v", err)
			}
			return
		}
		// That reader stops before the trailers.
		end := len(wire) - rest.Buffered()
		got = decode(Chunked, append(wire[:end:end], "\r\n"...), seed)
		if got != (decoded{string(want), end + 2, true, false}) {
			t.Fatalf("got %+v, want %q in %d bytes", got, want, end+2)
		}
	})
}
