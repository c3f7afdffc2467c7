package sim

import (
	"slices"
	"strings"
)

type partKind int

const (
	textPart partKind = iota
	reasoningPart
	callPart
)

// part is one stretch of an answer: text, reasoning, or the arguments of one call.
type part struct {
	kind partKind
	id   string
	tool string
	text []byte
}

// delta is an addition to an answer's last part.
type delta struct {
	*part

	opens bool
	added string
}

// parser is an engine's reasoning and tool parsers. The zero value takes everything for text.
type parser struct {
	findsReasoning, findsCalls bool

	in      partKind
	named   bool   // the present call's name has been read
	pending string // what may be the start of a marker, or is the start of a name
	parts   []*part
}

// newParser returns the parser of a chat's answer. It can start in reasoning, but never in a call.
func newParser(inReasoning, findsCalls bool) parser {
	p := parser{findsReasoning: true, findsCalls: findsCalls}
	if inReasoning {
		p.in = reasoningPart
	}
	return p
}

// add returns what more text adds to the answer.
func (p *parser) add(text string, last bool) (deltas []delta) {
	text, p.pending = p.pending+text, ""
	for text != "" {
		if p.in == callPart && !p.named {
			name, rest, found := strings.Cut(text, " ")
			if !found {
				p.pending = text
				break
			}
			text, p.named = rest, true
			deltas = append(deltas, p.open(name))
			continue
		}
		end, skip, next := p.nextMarker(text, last)
		deltas = p.extend(deltas, text[:end])
		if skip == 0 {
			p.pending = text[end:]
			break
		}
		text, p.in, p.named = text[end+skip:], next, false
	}
	return deltas
}

// nextMarker returns where the present part's text ends, and the length of the marker there with the kind of part that
// follows it. The length is 0 if there is no whole marker.
func (p *parser) nextMarker(text string, last bool) (end, length int, next partKind) {
	end = len(text)
	look := func(applies bool, marker string, leadsTo partKind) {
		if !applies {
			return
		}
		switch at := strings.Index(text, marker); {
		case at >= 0 && at < end:
			end, length, next = at, len(marker), leadsTo
		case !last:
			end = min(end, len(text)-overlap(text, marker))
		}
	}
	look(p.in == textPart && p.findsReasoning, thinkStart, reasoningPart)
	look(p.in == textPart && p.findsCalls, callStart, callPart)
	look(p.in == reasoningPart, thinkEnd, textPart)
	look(p.in == callPart, callEnd, textPart)
	return end, length, next
}

func (p *parser) open(tool string) delta {
	opened := &part{kind: p.in, id: newID(), tool: tool}
	p.parts = append(p.parts, opened)
	return delta{part: opened, opens: true}
}

func (p *parser) extend(deltas []delta, text string) []delta {
	if text == "" {
		return deltas
	}
	var d delta
	if n := len(p.parts); n > 0 && p.parts[n-1].kind == p.in {
		d.part = p.parts[n-1]
	} else {
		d = p.open("")
	}
	d.text, d.added = append(d.text, text...), text
	return append(deltas, d)
}

// joined returns the text of all the parts of one kind.
func (p *parser) joined(kind partKind) string {
	var text strings.Builder
	for _, part := range p.parts {
		if part.kind == kind {
			text.Write(part.text)
		}
	}
	return text.String()
}

func (p *parser) calls() []*part {
	return slices.DeleteFunc(slices.Clone(p.parts), func(part *part) bool { return part.kind != callPart })
}
