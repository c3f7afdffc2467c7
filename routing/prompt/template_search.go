package prompt

import (
	"slices"
	"unicode"

	"github.com/ardanlabs/jinja"
)

// A search is a loop that need not visit all of its list.
type search struct {
	done   string // the condition under which it has nothing left to do
	wanted terms  // what it looks for, if that depends on the item alone and nothing else is done to an item
}

// searchOf returns the search that a loop is, given its head and the tags after it, or else the zero value.
//
// Jinja has no break by default, so templates search a chat in these ways, some of them once for each message:
//
//	{% for ... %}{% set i = ... %}{% if ns.searching and ... %}...{% endif %}{% endfor %}
//	{% for ... %}{% if not ns.found %}...{% endif %}{% endfor %}
//	{% for ... %}{% if ns.found %}{% elif ... %}...{% endif %}{% endfor %}
//	{% for ... %}{% if ... %}{% set ns.found = true %}{% endif %}{% endfor %}
//
// Once the flag has turned, no iteration can print or change anything, so the loop may end there.
func searchOf(head terms, body []tag) search {
	targets, rest, _ := head.cut("in")
	if rest.has("if", "recursive") || targets.has("(") {
		return search{}
	}
	varying := append(slices.Clone(targets), term{text: "loop"})
	for ; len(body) > 0 && body[0].keyword == "set"; body = body[1:] {
		set := body[0].terms
		if set.at(1) != "=" || set[2:].mayCall() {
			return search{}
		}
		varying = append(varying, set[0])
	}
	whole, branches := wholeBody(body)
	if whole == nil {
		return search{}
	}
	isFlag := func(ts terms) bool {
		if ts.at(0) == "not" {
			ts = ts[1:]
		}
		return len(ts) == 3 && ts.at(1) == "." && closers[ts.at(0)] == "" && !varying.has(ts.at(0))
	}
	condition := whole[0].terms
	first, _, _ := condition.cut("and")
	target, value, _ := whole[1].terms.cut("=")
	switch {
	case branches == 1 && isFlag(first) && !condition.has("or", "if", ","):
		return search{done: "not (" + first.String() + ")"}
	case isFlag(condition) && (whole[1].keyword == "elif" || whole[1].keyword == "else"):
		return search{done: condition.String()}
	case len(whole) == 3 && whole[1].keyword == "set" && isFlag(target) && value.String() == "true" && !condition.mayCall():
		s := search{done: target.String() + " is true"}
		if len(varying) == 2 && condition.readsOnly(targets.at(0)) {
			s.wanted = condition
		}
		return s
	}
	return search{}
}

// wholeBody returns the tags from an "if" to its "endif" and its number of branches, if tags start with those and
// their loop then ends.
func wholeBody(tags []tag) (whole []tag, branches int) {
	if len(tags) == 0 || tags[0].keyword != "if" {
		return nil, 0
	}
	depth := 0
	for i, t := range tags {
		switch t.keyword {
		case "if":
			depth++
		case "elif", "else":
			if depth == 1 {
				branches++
			}
		case "endif":
			depth--
		}
		if depth > 0 {
			continue
		}
		if i+1 < len(tags) && tags[i+1].keyword == "endfor" {
			return tags[:i+1], branches + 1
		}
		break
	}
	return nil, 0
}

// mayCall is false only if ts calls no macro, which could print or assign. A filter may be a macro too.
func (ts terms) mayCall() bool {
	for i, t := range ts {
		grouping := i == 0 || slices.Contains([]string{"+", "-"}, ts.at(i-1))
		if t.text == "(" && !grouping || t.text == "|" && ts.at(i+1) != "length" || t.inner.mayCall() {
			return true
		}
	}
	return false
}

// readsOnly reports whether ts names no variable but one.
func (ts terms) readsOnly(variable string) bool {
	for i, t := range ts {
		isName := t.text[0] == '_' || unicode.IsLetter(rune(t.text[0]))
		isWord := slices.Contains([]string{variable, "and", "or", "not", "in"}, t.text)
		if isName && !isWord && ts.at(i-1) != "." || !t.inner.readsOnly(variable) {
			return false
		}
	}
	return true
}

// searched names a search, by its place in the template, and an item of its list.
type searched struct {
	place int64
	item  *jinja.Dict
}

// seen is called with an item that a search does not want.
func (g *guard) seen(args []jinja.Value, _ keywords) (jinja.Value, error) {
	changeable := g.changeable
	err := g.check(args[1])
	if args[1].IsDict() && g.changeable == changeable {
		if g.passedOver == nil {
			g.passedOver = map[searched]bool{}
		}
		g.passedOver[searched{args[0].AsInt(), args[1].AsDict()}] = true
	}
	return emptyString, err
}

// unseen returns a search's list without the first items, as far as it has passed over them before. The template of
// gpt-oss looks for the next answer after each tool call, and an agent may make hundreds of calls in a row.
func (g *guard) unseen(args []jinja.Value, _ keywords) (jinja.Value, error) {
	list := items(args[1])
	if list == nil {
		return args[1], nil
	}
	for len(list) > 0 && list[0].IsDict() && g.passedOver[searched{args[0].AsInt(), list[0].AsDict()}] {
		list = list[1:]
	}
	return jinja.NewList(list), nil
}
