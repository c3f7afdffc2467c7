package resume

import (
	"errors"
	"io"
	"strings"

	"github.com/warmgate/warmgate/inference"
)

var errDiverged = unfaithful("the new replica did not repeat what the client already has")

// splice joins a new stream to the client's. The new one starts at a checkpoint, so it must first repeat what
// the client has had since. That is checked and dropped, and the client is sent nothing until all of it has matched.
type splice struct {
	client *answer
	out    io.Writer
	api    inference.API // the client's
	source inference.API
	reader format
	events splitter
	shift  shift

	// These are what has yet to be repeated.
	texts     [arguments]string
	arguments []string // by call
	tokens    int      // that the new stream has had logprobs or ids of
	opened    int      // the calls that the new stream has begun

	// seen says that the new stream has had text, and parsed that the first of it was of the kind that the checkpoint ends in.
	seen, parsed bool
	wrote, ended bool
	err          error // why the splice has stopped the stream
}

func newSplice(client *answer, api inference.API, from checkpoint, out io.Writer) *splice {
	s := &splice{client: client, api: api, out: out}
	for kind := range s.texts {
		s.texts[kind] = client.texts[kind].String()[from[kind]:]
	}
	for _, c := range client.calls {
		s.arguments = append(s.arguments, c.arguments.String())
	}
	return s
}

// Write takes the new stream.
func (s *splice) Write(p []byte) (int, error) {
	s.err = s.events.feed(p, s.take)
	return len(p), s.err
}

func (s *splice) take(event raw) error {
	u, err := s.reader.read(event)
	if err != nil {
		return err
	}
	pieces, trimmed := u.pieces, false
	u.pieces = nil
	for _, p := range pieces {
		rest, err := s.dropRepeat(p)
		if err != nil {
			return err
		}
		trimmed = trimmed || rest != p
		if rest.text != "" || rest.opens != nil {
			u.pieces = append(u.pieces, rest)
		}
	}
	// An event's logprobs and token ids cannot be divided, so it must be all old or all new.
	isNew := s.tokens >= s.client.tokens
	s.tokens += u.tokens
	isOld := s.tokens <= s.client.tokens && len(u.pieces) == 0 && (u.finish == "" || s.client.finished)
	if isOld {
		u.tokens = 0
	}
	switch {
	case s.lags() && (u.finish != "" || u.last), s.client.finished && len(u.pieces) > 0:
		return errDiverged
	case u.tokens > 0 && (!isNew || trimmed || s.lags()):
		return unfaithful("the seam would cut a token's logprobs")
	case s.lags():
		return nil
	}
	if s.source != s.api {
		event = nil
	}
	u.usage = s.shift.apply(u.usage, s.source, s.api)
	return s.send(u, event)
}

func (s *splice) send(u update, source raw) error {
	events, err := s.client.format.write(u, source)
	if err != nil || len(events) == 0 {
		return err
	}
	s.wrote, s.ended = true, u.last
	_, err = s.out.Write(events)
	return err
}

// dropRepeat returns the part of a piece that the client has not had.
func (s *splice) dropRepeat(p piece) (piece, error) {
	if !s.seen {
		s.seen, s.parsed = true, p.kind == content && s.texts[reasoning] == "" || p.kind == reasoning && s.texts[reasoning] != ""
	}
	expected := new(string)
	switch {
	case p.kind != arguments:
		expected = &s.texts[p.kind]
	case p.call < len(s.arguments):
		expected = &s.arguments[p.call]
		if p.opens != nil && p.opens.name != s.client.calls[p.call].name {
			return p, errDiverged
		}
		s.opened, p.opens = max(s.opened, p.call+1), nil
	}
	n := min(len(p.text), len(*expected))
	if p.text[:n] != (*expected)[:n] {
		return p, errDiverged
	}
	p.text, *expected = p.text[n:], (*expected)[n:]
	switch {
	case p.text == "" && p.opens == nil:
	case s.lags() && p.kind == content && strings.TrimSpace(p.text) == "":
		p.text = "" // An API may have kept the white space around a tool call from the client.
	case s.lags(), p.kind == reasoning && !s.client.mayReason():
		return p, errDiverged
	}
	return p, nil
}

// tellsAFreshStart reports whether an engine that began the answer afresh would fail to repeat what is expected of it.
func (s *splice) tellsAFreshStart() bool {
	kind := s.client.lastKind()
	word := s.texts[kind]
	return len(word) > 3 && word[0] == ' ' && !strings.HasPrefix(s.client.texts[kind].String(), word)
}

// mayReason reports whether more reasoning could follow what the client has.
func (a *answer) mayReason() bool { return a.reordered || a.texts[content].Len()+len(a.calls) == 0 }

// lags reports whether the new stream has yet to repeat all that the client has.
func (s *splice) lags() bool {
	lags := s.texts[reasoning] != "" || s.texts[content] != "" || s.opened < len(s.arguments)
	for _, rest := range s.arguments {
		lags = lags || rest != ""
	}
	return lags
}

// mayTryAnother reports whether a stream's failure leaves another checkpoint worth trying.
func (s *splice) mayTryAnother(err error) bool {
	return !s.wrote && (errors.Is(err, ErrUnfaithful) || refused(err))
}
