package workload

import (
	"fmt"
	"slices"

	"github.com/warmgate/warmgate/inference"
)

// framing is the number of tokens that the usual chat templates put around a message. A prompt counts them as part of
// its length, or a session that is scaled down would consist mostly of them.
const framing = 5

// Prompt is the conversation that one turn sends. It holds no text, which is generated when it is asked for.
type Prompt struct{ last *passage }

type author uint8

const (
	user author = iota
	assistant
)

// passage is a run of words in a prompt. The prompts of a session share their earlier passages, which never change.
type passage struct {
	before     *passage
	author     author
	text       Text
	number     uint64
	start, end int // in tokens from the start of the prompt
}

// Tokens is the prompt's length under the usual chat templates.
func (p Prompt) Tokens() int { return p.last.end }

// AppendMessages adds the prompt's messages, as JSON objects with commas between. They are the user's and the
// assistant's in turn, in the form that the API takes.
func (p Prompt) AppendMessages(to []byte, api inference.API) []byte {
	return append(p.last.appendTo(slices.Grow(to, p.Tokens()*BytesPerWord), api), `"}`...)
}

// AnswerHead is an assistant's message up to its content. In the Responses API, llama.cpp refuses one with no type.
func AnswerHead(api inference.API) string {
	if api == inference.Responses {
		return `{"type":"message","role":"assistant","content":`
	}
	return `{"role":"assistant","content":`
}

func (p *passage) appendTo(to []byte, api inference.API) []byte {
	if p.before != nil {
		to = p.before.appendTo(to, api)
	}
	switch {
	case p.before == nil:
		to = append(to, `{"role":"user","content":"`...)
	case p.author == assistant:
		to = fmt.Appendf(to, `"},%s"`, AnswerHead(api))
	case p.before.author == assistant:
		to = append(to, `"},{"role":"user","content":"`...)
	}
	return p.text.Append(to, p.number, p.end-p.start)
}

// Prompts returns the prompt of each turn of a session. The first starts with so many tokens of t, which all sessions
// thus share. All else is new text, and that includes the answers in the history, so that no server can change a length.
func (t Text) Prompts(s Session, shared int) []Prompt {
	own := NewText()
	prompts := make([]Prompt, len(s.Turns))
	for i, turn := range s.Turns {
		var last *passage
		if i == 0 && shared > 0 {
			last = last.then(user, t, 0, min(shared, turn.Input))
		}
		if turn.Parent != NoParent {
			parent := s.Turns[turn.Parent]
			last = prompts[turn.Parent].last.upTo(turn.Common)
			// The parent's answer joins the history where there is room for it and for a message after it.
			latest := turn.Input - framing - 1
			if turn.Common >= parent.Input && last != nil && last.end+framing < latest {
				last = last.then(assistant, own, uint64(2*i), min(last.end+framing+parent.Output, latest))
			}
		}
		if last == nil || last.author == assistant || last.end < turn.Input {
			last = last.then(user, own, uint64(2*i+1), turn.Input)
		}
		prompts[i] = Prompt{last}
	}
	return prompts
}

// then returns a passage that follows p, which may be nil, and takes the prompt to that length or has one word.
func (p *passage) then(by author, text Text, number uint64, length int) *passage {
	start := framing
	if p != nil && p.author == by {
		start = p.end
	} else if p != nil {
		start += p.end
	}
	return &passage{before: p, author: by, text: text, number: number, start: start, end: max(length, start+1)}
}

// upTo returns the last passage of the prompt's first tokens, or nil if they hold no word.
func (p *passage) upTo(tokens int) *passage {
	for p != nil && p.start >= tokens {
		p = p.before
	}
	if p == nil || p.end <= tokens {
		return p
	}
	cut := *p
	cut.end = tokens
	return &cut
}
