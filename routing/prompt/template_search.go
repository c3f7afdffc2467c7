package prompt

import "slices"

// searchFlag returns the flag of a loop that searches, given its head and the tags after it, or else nil.
//
// Jinja has no break by default, so templates find a chat's last question like this:
//
//	{% for m in messages[::-1] %}{% set i = ... %}{% if ns.searching and ... %}...{% endif %}{% endfor %}
//
// Once the flag is false, no iteration can print or change anything, so the loop may end there.
func searchFlag(head terms, body []tag) terms {
	targets, rest, _ := head.cut("in")
	if rest.has("if", "recursive") || targets.has("(") {
		return nil
	}
	varying := append(slices.Clone(targets), term{text: "loop"})
	for ; len(body) > 0 && body[0].keyword == "set"; body = body[1:] {
		set := body[0].terms
		if set.at(1) != "=" || set[2:].mayCall() {
			return nil
		}
		varying = append(varying, set[0])
	}
	if len(body) == 0 || body[0].keyword != "if" || !isWholeBody(body) {
		return nil
	}
	condition := body[0].terms
	flag, _, _ := condition.cut("and")
	if condition.has("or", "if", ",") || len(flag) != 3 || flag.at(1) != "." || closers[flag.at(0)] != "" || varying.has(flag.at(0)) {
		return nil
	}
	return flag
}

// isWholeBody reports whether the "if" that starts tags has no other branch, and its loop ends with it.
func isWholeBody(tags []tag) bool {
	depth := 0
	for i, t := range tags {
		switch t.keyword {
		case "if":
			depth++
		case "elif", "else":
			if depth == 1 {
				return false
			}
		case "endif":
			depth--
			if depth == 0 {
				return i+1 < len(tags) && tags[i+1].keyword == "endfor"
			}
		}
	}
	return false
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
