package resume

import (
	"strings"

	"github.com/warmgate/warmgate/inference"
)

// kind says what a piece of generated text is.
type kind uint8

const (
	reasoning kind = iota
	content
	arguments // of a tool call
)

// piece is generated text, in the same terms for every API.
type piece struct {
	kind kind
	text string
	call int // the number of its tool call in the answer
	// opens is set for the first piece of a tool call, whose text may be empty.
	opens *call
}

type call struct {
	id, name string
	item     raw // as a Responses stream has announced it, or nil
}

// update is what one event adds to an answer.
type update struct {
	pieces []piece
	tokens int    // that it has logprobs or ids of, which may have no text
	finish string // why the answer has ended, as the stream's API words it
	usage  raw
	last   bool
}

// A format reads one stream of an API, and can write the rest of it.
type format interface {
	// read takes the stream's next event.
	read(event raw) (update, error)
	// write returns the events that pass an update from another stream on, and reads them too.
	// The source is the event that had the update, if it is of this API.
	write(u update, source raw) ([]byte, error)
}

func formatOf(api inference.API) format {
	switch api {
	case inference.Messages:
		return new(messagesFormat)
	case inference.Responses:
		return new(responsesFormat)
	default:
		return &chatFormat{completions: api == inference.Completions}
	}
}

// answer is what a client has had of its answer.
type answer struct {
	format         format
	events, tokens int
	texts          [arguments]strings.Builder // by kind
	// beforeCalls is how much of the content came before the first tool call.
	beforeCalls int
	calls       []*deliveredCall
	// reordered says that reasoning has followed other text, which no prompt of ours could reproduce.
	reordered bool

	finished bool // it has had a finish reason
	usage    raw  // the latest
	hasUsage bool // it has had one with or after its finish reason
}

type deliveredCall struct {
	name      string
	arguments strings.Builder
}

func readAnswer(api inference.API, log *Log) (*answer, error) {
	a := &answer{format: formatOf(api)}
	var events splitter
	for p := range log.Pieces() {
		if err := events.feed(p, a.read); err != nil {
			return nil, err
		}
	}
	if a.events == 0 || len(events.line)+len(events.data) > 0 {
		return nil, unfaithful("the client has no event, or a part of one")
	}
	return a, nil
}

func (a *answer) read(event raw) error {
	a.events++
	u, err := a.format.read(event)
	for _, p := range u.pieces {
		if p.opens != nil {
			a.calls = append(a.calls, &deliveredCall{name: p.opens.name})
		}
		if p.kind == arguments {
			a.calls[p.call].arguments.WriteString(p.text)
			continue
		}
		a.reordered = a.reordered || p.kind == reasoning && a.texts[content].Len()+len(a.calls) > 0
		a.texts[p.kind].WriteString(p.text)
		if len(a.calls) == 0 {
			a.beforeCalls = a.texts[content].Len()
		}
	}
	a.tokens += u.tokens
	if u.last {
		return unfaithful("the client has had its last event")
	}
	a.finished = a.finished || u.finish != ""
	if u.usage != nil {
		a.usage, a.hasUsage = u.usage, a.finished
	}
	return err
}
