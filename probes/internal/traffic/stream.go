package traffic

import (
	"bytes"
	"time"

	"github.com/warmgate/warmgate/inference"
)

const (
	// maxKept bounds an event, and the text that is kept of an answer.
	maxKept = 64 << 20
	// maxGaps bounds what an endless answer costs.
	maxGaps = 1 << 20
)

// stream times one answer as it arrives, in pieces of any size.
type stream struct {
	keepsText         bool
	reasoning, answer []byte // of the first choice

	first, firstAnswer, latest, end time.Time
	gaps                            []float32 // in milliseconds, between chunks of the first choice
	lastChoice                      int
	usage                           inference.Usage

	carry   []byte // a line that has not ended
	inError bool   // the event is named "error"
}

// Receive implements upstream.Receiver.
func (s *stream) Receive(p []byte, now time.Time) error {
	for len(p) > 0 {
		line, rest, ended := bytes.Cut(p, []byte{'\n'})
		p = rest
		if !ended || len(s.carry) > 0 {
			s.carry = append(s.carry, line...)
			line = s.carry
		}
		if len(line) > maxKept || len(s.answer)+len(s.reasoning) > maxKept {
			return &requestError{malformed, "an event or answer is over 64 MiB"}
		}
		if !ended {
			break
		}
		if failed := s.readLine(line, now); failed != nil {
			return failed
		}
		s.carry = s.carry[:0]
	}
	return nil
}

func (s *stream) readLine(line []byte, now time.Time) *requestError {
	field, value, _ := bytes.Cut(line, []byte{':'})
	value = bytes.TrimSpace(value)
	switch string(field) {
	case "event":
		s.inError = string(value) == "error"
	case "error": // Older llama.cpp has a field of its own.
		return failure(errorEvent, value)
	case "data":
		switch {
		case s.inError:
			return failure(errorEvent, value)
		case len(value) == 0 || s.ended():
		case string(value) == "[DONE]":
			s.end = now
		case value[0] != '{' || value[len(value)-1] != '}':
			return failure(malformed, value)
		default:
			return s.readChunk(value, now)
		}
	}
	return nil
}

func (s *stream) ended() bool { return !s.end.IsZero() }

// verdict judges a stream whose body is over.
func (s *stream) verdict() *requestError {
	if !s.ended() && string(bytes.TrimSpace(s.carry)) == "data: [DONE]" {
		s.end = time.Now() // It lacked only its line end.
	}
	switch {
	case !s.ended():
		return &requestError{noDone, "the stream ended without [DONE]"}
	case s.first.IsZero() && s.usage.Completion == 0:
		return &requestError{empty, "the stream held no token"}
	case s.first.IsZero():
		s.first = s.end // All its tokens were special ones, which have no text.
	}
	return nil
}
