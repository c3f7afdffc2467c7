package traffic

import (
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/warmgate/warmgate/probes/workload"
)

// source makes the requests of one run.
type source struct {
	Options
	writer
	shared, own workload.Text

	mu      sync.Mutex
	waiting []conversation // those with an answer and turns left, oldest first
}

type conversation struct {
	messages []byte
	codes    []string
	turns    int // answered so far
}

func newSource(o Options, w writer) *source {
	return &source{Options: o, writer: w, shared: workload.NewText(), own: workload.NewText()}
}

// requests ends only with a file.
func (s *source) requests() iter.Seq2[*request, error] {
	return func(yield func(*request, error) bool) {
		if s.Workload.File == "" {
			for n := 0; yield(s.turn(n), nil); {
				n++
			}
			return
		}
		for e, err := range s.entries() {
			var r *request
			switch {
			case err != nil:
			case s.Workload.Kind == File:
				r = s.streaming(e.body)
			default:
				r = s.traced(e.shape)
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

func (s *source) traced(shape workload.Request) *request {
	shape.Input = max(shape.Input, 1)
	c := conversation{messages: s.shared.AppendPrompt(beginMessage(nil, shape.Input), shape)}
	r := s.ask(&c, max(shape.Output, 1))
	r.at = shape.At
	return r
}

// turn continues the chat that has waited longest, or else begins one. So the pace is of requests, not of chats.
func (s *source) turn(n int) *request {
	w, c := s.Workload, s.resume()
	if c.turns == 0 && w.Prefixes > 0 {
		// The complement keeps this choice apart from the pacer's.
		prefix := draw(^s.Seed, n).IntN(w.Prefixes)
		c.messages = s.shared.Append(beginMessage(nil, w.PrefixTokens+w.InputTokens), uint64(prefix), w.PrefixTokens)
	} else {
		c.messages = beginMessage(c.messages, w.InputTokens)
	}
	c.messages = s.own.Append(c.messages, uint64(n), w.InputTokens)
	r := s.ask(&c, w.OutputTokens)
	c.turns++
	if c.turns < w.Turns {
		r.answered = func(text []byte) {
			c.messages = fmt.Appendf(c.messages, `,{"role":"assistant","content":%s},`, quote(text))
			s.mu.Lock()
			defer s.mu.Unlock()
			s.waiting = append(s.waiting, c)
		}
	}
	return r
}

func (s *source) resume() (c conversation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) > 0 {
		c, s.waiting[0], s.waiting = s.waiting[0], conversation{}, s.waiting[1:]
	}
	return c
}

// beginMessage uses no system role, which some templates refuse.
func beginMessage(messages []byte, words int) []byte {
	const framing = 128
	return append(slices.Grow(messages, words*workload.BytesPerWord+framing), `{"role":"user","content":"`...)
}

// ask ends the message that was begun.
func (s *source) ask(c *conversation, outputTokens int) *request {
	if s.Canaries && outputTokens >= canaryTokens {
		code := newCode()
		c.messages, c.codes = fmt.Appendf(c.messages, `.\n\n`+canaryRequest, code), append(c.codes, code)
	}
	c.messages = append(c.messages, `"}`...)
	return &request{body: s.chat(c.messages, outputTokens), codes: c.codes}
}
