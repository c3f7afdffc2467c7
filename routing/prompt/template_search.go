package prompt

import "slices"

// searchEnd returns the condition under which a loop that searches has nothing left to do, given its head and the tags
// after it, or else "".
//
// Jinja has no break by default, so templates search a chat in these ways, some of them once for each message:
//
//	{% for ... %}{% set i = ... %}{% if ns.searching and ... %}...{% endif %}{% endfor %}
//	{% for ... %}{% if not ns.found %}...{% endif %}{% endfor %}
//	{% for ... %}{% if ns.found %}{% elif ... %}...{% endif %}{% endfor %}
//	{% for ... %}{% if ... %}{% set ns.found = true %}{% endif %}{% endfor %}
//
// Once the flag has turned, no iteration can print or change anything, so the loop may end there.
func searchEnd(head terms, body []tag) string {
	targets, rest, _ := head.cut("in")
	if rest.has("if", "recursive") || targets.has("(") {
		return ""
	}
	varying := append(slices.Clone(targets), term{text: "loop"})
	for ; len(body) > 0 && body[0].keyword == "set"; body = body[1:] {
		set := body[0].terms
		if set.at(1) != "=" || set[2:].mayCall() {
			return ""
		}
		varying = append(varying, set[0])
	}
	whole, branches := wholeBody(body)
	if whole == nil {
		return ""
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
		return "not (" + first.String() + ")"
	case isFlag(condition) && (whole[1].keyword == "elif" || whole[1].keyword == "else"):
		return condition.String()
	case len(whole) == 3 && whole[1].keyword == "set" && isFlag(target) && value.String() == "true" && !condition.mayCall():
		return target.String() + " is true"
	}
	return ""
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
