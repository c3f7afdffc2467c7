package http1

import (
	"bufio"
	"bytes"
	"net/http"
	"reflect"
	"regexp"
	"testing"
)

const okLine = "HTTP/1.1 200 OK\r\n"

var goodHeads = map[string]Reply{
	okLine + "content-LENGTH:\t12 \r\n\r\n":                                       {Status: 200, Length: 12, KeepAlive: true},
	okLine + "Transfer-Encoding: Chunked\nContent-Type: text/event-stream; a\n\n": {Status: 200, Length: Chunked, KeepAlive: true, Events: true},
	okLine + "Connection: a\r\nContent-Length: 0\r\nConnection: b, Close\r\n\r\n": {Status: 200, Connection: []byte("a,b, Close")},
	okLine + "\r\n": {Status: 200, Length: UntilClose},
	"HTTP/1.0 503\r\nContent-Length: 1\r\n\r\n":   {Status: 503, Length: 1},
	"HTTP/1.1 204 x\r\nContent-Length: 9\r\n\r\n": {Status: 204, KeepAlive: true},
	"HTTP/1.1 100 Continue\r\n\r\n":               {Status: 100, KeepAlive: true},
}

var badHeads = []string{
	"\r\n", "SSH-2.0-OpenSSH\r\n\r\n", "HTTP/1.x 200 OK\r\n\r\n", "HTTP/1.1 2000\r\n\r\n", "HTTP/1.1 099\r\n\r\n",
	"HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
	okLine + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
	okLine + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
	okLine + "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n",
	okLine + "Transfer-Encoding: gzip\r\n\r\n",
	okLine + "Content-Length: +1\r\n\r\n",
	okLine + "Content-Length: \v1\r\n\r\n",
	okLine + "Content-Length : 1\r\n\r\n",
	okLine + "A: b\r\n \r\nContent-Length: 1\r\n\r\n",
	okLine + "\r\r\nContent-Length: 1\r\n\r\n",
	okLine + "A: b\rC: d\r\n\r\n",
	okLine + "A\r\n\r\n",
}

func TestParseReplyReadsFraming(t *testing.T) {
	for head, want := range goodHeads {
		wire := []byte(head)
		got, err := ParseReply(wire)
		got.fields = nil
		if err != nil || !reflect.DeepEqual(got, want) || string(wire) != head {
			t.Errorf("%q: got %+v, %v; want %+v", wire, got, err, want)
		}
	}
}

func TestParseReplyRefusesAmbiguousHeads(t *testing.T) {
	for _, head := range badHeads {
		if got, err := ParseReply([]byte(head)); err == nil {
			t.Errorf("%q is accepted as %+v", head, got)
		}
	}
}

func TestReadingAReplyDoesNotAllocate(t *testing.T) {
	head, wire := []byte(okLine+"Connection: keep-alive\r\nContent-Length: 1000\r\n\r\n"), make([]byte, 32)
	if n := testing.AllocsPerRun(100, func() {
		_, _ = ParseReply(head)
		body := NewBody(Chunked)
		_, _, _ = body.Decode(wire[:copy(wire, "1\r\na\r\n1\r\nb\r\n0\r\n\r\n")])
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

var (
	emptyLine = regexp.MustCompile(`(^|\n)\r?\n`)
	// Where net/http accepts a head of this form with at most one framing field, so must we.
	plainHead = regexp.MustCompile(`^HTTP/1\.1 [1-5]\d\d( .*)?\r?\n([\w-]+:.*\n)*\r?\n$`)
	framing   = regexp.MustCompile(`(?i)content-length|transfer-encoding|\d{19}`)
)

func FuzzReplyHeadAgreesWithNetHTTP(f *testing.F) {
	for head := range goodHeads {
		f.Add([]byte(head), uint64(3))
	}
	for _, head := range badHeads {
		f.Add([]byte(head), uint64(1))
	}
	f.Fuzz(func(t *testing.T, wire []byte, seed uint64) {
		var end HeadEnd
		length, found := 0, false
		for _, p := range pieces(wire, seed) {
			var n int
			n, found = end.Find(p)
			length += n
			if found {
				break
			}
		}
		if at := emptyLine.FindIndex(wire); found != (at != nil) || found && at[1] != length {
			t.Fatalf("the head ends at %d (%v), want %v", length, found, at)
		}
		if found {
			compareHead(t, wire[:length])
		}
	})
}

func compareHead(t *testing.T, head []byte) {
	got, err := ParseReply(head)
	want, wantErr := http.ReadResponse(bufio.NewReader(bytes.NewReader(head)), nil)
	if wantErr != nil {
		// We drop Trailer unread, and compare two lengths as numbers.
		if err == nil && !bytes.Contains(bytes.ToLower(head), []byte("trailer")) && len(framing.FindAll(head, 2)) < 2 {
			t.Fatalf("accepted, but net/http says %v", wantErr)
		}
		return
	}
	defer want.Body.Close()
	if err != nil {
		if plainHead.Match(head) && len(framing.FindAll(head, 2)) < 2 {
			t.Fatalf("net/http accepts it, but: %v", err)
		}
		return
	}
	length := want.ContentLength
	switch {
	case want.StatusCode < 200 || want.StatusCode == http.StatusNoContent || want.StatusCode == http.StatusNotModified:
		length = 0
	case len(want.TransferEncoding) > 0:
		length = Chunked
	case length < 0:
		length = UntilClose
	}
	if got.Status != want.StatusCode || got.Length != length || got.KeepAlive != (!want.Close && want.ProtoMinor == 1) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	fields := http.Header{}
	for name, value := range got.Fields() {
		fields.Add(string(name), string(value))
	}
	for _, rewritten := range []string{"Connection", "Content-Length", "Transfer-Encoding", "Trailer", "Cache-Control"} {
		fields.Del(rewritten)
		want.Header.Del(rewritten)
	}
	if !reflect.DeepEqual(fields, want.Header) {
		t.Fatalf("fields %q, want %q", fields, want.Header)
	}
}
