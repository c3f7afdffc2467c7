package prompt

import "slices"

// loopsOverContent decides as vLLM does whether a template takes content as a list of parts:
// it loops over the content of a message, or over a macro's parameter that is passed one.
func loopsOverContent(tags []tag) bool {
	contents := contentPaths(tags)
	var parameters map[string]bool // of the open macro, those that are passed content
	for _, t := range tags {
		switch t.keyword {
		case "macro":
			parameters = contentParameters(t.terms, tags, contents)
		case "endmacro":
			parameters = nil
		case "for":
			_, list := loopOf(t)
			named := len(list) == 1 && (parameters[list.at(0)] || parameters == nil && list.at(0) == "content")
			if named || contents[list.path()] {
				return true
			}
		}
	}
	return false
}

// loopsOver reports whether a template has a loop over any of the paths.
func loopsOver(tags []tag, paths ...string) bool {
	return slices.ContainsFunc(tags, func(t tag) bool {
		_, list := loopOf(t)
		return t.keyword == "for" && slices.Contains(paths, list.path())
	})
}

// contentPaths returns "m.content" for each variable m that runs over the messages.
func contentPaths(tags []tag) map[string]bool {
	lists := map[string]bool{"messages": true}
	contents := map[string]bool{}
	for _, t := range tags {
		switch t.keyword {
		case "set":
			if name, value, _ := t.terms.cut("="); len(name) == 1 && lists[value.path()] {
				lists[name.at(0)] = true
			}
		case "for":
			if name, list := loopOf(t); lists[list.path()] {
				contents[name+".content"] = true
			}
		}
	}
	return contents
}

func contentParameters(macro terms, tags []tag, contents map[string]bool) map[string]bool {
	found := map[string]bool{}
	parameters := macro[1].inner.split(",")
	var visit func(terms)
	visit = func(ts terms) {
		for i, t := range ts {
			visit(t.inner)
			if t.text != "(" || ts.at(i-1) != macro.at(0) {
				continue
			}
			for n, argument := range t.inner.split(",") {
				if name, value, named := argument.cut("="); named && contents[value.path()] {
					found[name.at(0)] = true
				} else if n < len(parameters) && contents[argument.path()] {
					found[parameters[n].at(0)] = true
				}
			}
		}
	}
	for _, t := range tags {
		visit(t.terms)
	}
	return found
}

func loopOf(t tag) (variable string, list terms) {
	targets, list, _ := t.terms.cut("in")
	list, _, _ = list.cut("if")
	return targets.at(0), list
}
