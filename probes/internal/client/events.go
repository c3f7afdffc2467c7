package client

import (
	"bytes"
	"iter"
)

// Event is one server-sent event.
type Event struct {
	Name string
	Data []byte
}

// Events yields the whole events of a stream.
func Events(stream []byte) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		var event Event
		for line := range bytes.Lines(stream) {
			field, value, _ := bytes.Cut(bytes.TrimRight(line, "\r\n"), []byte(":"))
			value = bytes.TrimPrefix(value, []byte(" "))
			switch {
			case string(field) == "event":
				event.Name = string(value)
			case string(field) == "data" && event.Data != nil:
				event.Data = append(append(event.Data, '\n'), value...)
			case string(field) == "data":
				event.Data = append([]byte{}, value...)
			case line[0] == '\r' || line[0] == '\n':
				if event.Data != nil && !yield(event) {
					return
				}
				event = Event{}
			}
		}
	}
}

// CountEvents counts the whole events of a stream.
func CountEvents(stream []byte) (n int) {
	for range Events(stream) {
		n++
	}
	return n
}
