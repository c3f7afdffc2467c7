package http1

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
)

// HeadEnd finds the empty line that ends a message head, across any number of pieces. Its zero value is ready for
// use.
type HeadEnd struct {
	length int // of the current line so far, with anything but a lone CR counted as 2
}

// Find scans p, the next piece of the head. It returns the length of p up to and including the empty line, or
// len(p) and false if the head goes on.
func (h *HeadEnd) Find(p []byte) (n int, found bool) {
	for n < len(p) {
		line, _, ended := bytes.Cut(p[n:], []byte{'\n'})
		h.length += len(line)
		if len(line) > 0 && line[0] != '\r' {
			h.length = 2
		}
		if !ended {
			break
		}
		empty := h.length < 2
		n += len(line) + 1
		h.length = 0
		if empty {
			return n, true
		}
	}
	return len(p), false
}

// Reply is a parsed reply head. It points into the bytes that it was parsed from.
type Reply struct {
	Status     int
	Length     int64  // of the body; or Chunked, or UntilClose
	KeepAlive  bool   // the connection may be reused after the body
	Events     bool   // the body is server-sent events
	Connection []byte // the Connection field, which names further hop-by-hop fields
	fields     []byte
}

// ParseReply parses a whole head, from the status line to the empty line. It refuses a head whose framing is
// ambiguous.
func ParseReply(head []byte) (Reply, error) {
	line, fields, _ := bytes.Cut(head, []byte{'\n'})
	line = trimLineEnd(line)
	const statusAt, statusEnd = len("HTTP/1.1 "), len("HTTP/1.1 200")
	if len(line) < statusEnd || string(line[:statusAt]) != "HTTP/1.1 " && string(line[:statusAt]) != "HTTP/1.0 " {
		return Reply{}, errors.New("the reply is not HTTP/1")
	}
	status, err := strconv.Atoi(string(line[statusAt:statusEnd]))
	if err != nil || status < 100 || status > 599 || len(line) > statusEnd && line[statusEnd] != ' ' {
		return Reply{}, errors.New("the reply has no valid status")
	}
	r := Reply{Status: status, Length: UntilClose, KeepAlive: line[statusAt-2] == '1', fields: fields}
	for name, value := range r.Fields() {
		if err := r.read(name, value); err != nil {
			return Reply{}, err
		}
	}
	if r.Length == Chunked && line[statusAt-2] == '0' {
		return Reply{}, errors.New("the reply is chunked, which HTTP/1.0 cannot be") // RFC 9112, section 6.1
	}
	if status < 200 || status == 204 || status == 304 {
		r.Length = 0
	}
	r.KeepAlive = r.KeepAlive && r.Length != UntilClose
	return r, nil
}

func (r *Reply) read(name, value []byte) error {
	switch {
	case !IsToken(name) || slices.ContainsFunc(value, isControl):
		return errors.New("the reply has a malformed header")
	case Is(name, "content-length"):
		n, err := strconv.ParseUint(string(value), 10, 62)
		if err != nil || r.Length != UntilClose && r.Length != int64(n) {
			return errors.New("the reply has an invalid or conflicting Content-Length")
		}
		r.Length = int64(n)
	case Is(name, "transfer-encoding"):
		if !Is(value, "chunked") || r.Length != UntilClose {
			return fmt.Errorf("the reply has an unsupported or conflicting Transfer-Encoding %.40q", value)
		}
		r.Length = Chunked
	case Is(name, "content-type"):
		r.Events = HasPrefix(value, "text/event-stream")
	case Is(name, "connection"):
		if len(r.Connection) > 0 {
			r.Connection = append(append(r.Connection, ','), value...)
		} else {
			r.Connection = slices.Clip(value) // Clipping keeps a later append from overwriting the head.
		}
		r.KeepAlive = r.KeepAlive && !hasToken(value, []byte("close"))
	}
	return nil
}

// Fields yields each header's name and value.
func (r *Reply) Fields() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for line := range bytes.Lines(r.fields) {
			if line = trimLineEnd(line); len(line) == 0 {
				return
			}
			name, value, found := bytes.Cut(line, []byte{':'})
			if !found {
				name = nil // ParseReply refuses it.
			}
			if !yield(name, bytes.Trim(value, " \t")) {
				return
			}
		}
	}
}

func trimLineEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte{'\n'}), []byte{'\r'})
}

func isControl(c byte) bool { return c < ' ' && c != '\t' || c == 0x7f }
