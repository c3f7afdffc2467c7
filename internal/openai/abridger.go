package openai

const (
	// maxKeptDepth reaches the token details in the usage of an event's response, and the members of a choice's delta.
	maxKeptDepth = 4
	// Strings keep room for an error's message at first, and only for a key once there are many.
	longString, shortString, manyStrings = 1 << 10, 32, 64 << 10
	// maxAbridged is room for some 50,000 choices.
	maxAbridged = 16 << 20
)

// abridger collects a line or a document that arrives in pieces, and leaves out what an Observer does not read:
// the ends of long strings, all arrays but the choices, and deep objects. So a reply of any size is judged in little memory.
type abridger struct {
	text []byte
	// omitted counts the bytes left out that may be generated text: those of long strings, and of strings in tool calls.
	omitted int

	depth     int
	skipping  int  // the depth of the container that is being left out, or 0
	hasObject bool // that container holds an object
	inCalls   bool // that container is a list of tool calls
	opened    bool // a container has begun

	inString, escaped bool
	room              int // for the open string
}

// reset keeps a small buffer for the next use.
func (a *abridger) reset() {
	if cap(a.text) > 4*seam {
		a.text = nil
	}
	*a = abridger{text: a.text[:0]}
}

// closed reports whether the outermost container has ended.
func (a *abridger) closed() bool { return a.opened && a.depth <= 0 }

func (a *abridger) add(p []byte) {
	for i := 0; i < len(p) && len(a.text) < maxAbridged; i++ {
		if !a.escaped && (a.skipping > 0 || a.inString && a.room <= 0) {
			from := i
			for i < len(p)-1 && !structural[p[i]] {
				i++
			}
			if a.inString && (a.skipping == 0 || a.inCalls) {
				a.omitted += i - from + 1
			}
		}
		if a.inString {
			a.addToString(p[i])
		} else {
			a.addToStructure(p[i])
		}
	}
}

func (a *abridger) addToString(c byte) {
	a.inString = a.escaped || c != '"'
	a.escaped = !a.escaped && c == '\\'
	if a.skipping == 0 && (a.room > 0 || !a.inString) {
		a.text = append(a.text, c)
		if !a.escaped { // A backslash is never parted from what it escapes.
			a.room--
		}
	}
}

func (a *abridger) addToStructure(c byte) {
	keep := a.skipping == 0
	switch c {
	case '"':
		a.inString, a.room = true, longString
		if len(a.text) > manyStrings {
			a.room = shortString
		}
	case '{', '[':
		a.depth++
		a.opened = true
		a.hasObject = !keep && (a.hasObject || c == '{')
		if keep && (a.depth > maxKeptDepth || c == '[' && a.depth > 1 && !a.endsWith(`"choices":`)) {
			a.skipping, a.inCalls = a.depth, a.endsWith(`"tool_calls":`)
		}
	case '}', ']':
		if a.depth == a.skipping {
			a.skipping, keep = 0, true
			if c == ']' && a.hasObject { // That is how a delta shows that it has tool calls.
				a.text = append(a.text, "{}"...)
			}
		}
		a.depth--
	case ' ', '\t', '\r', '\n':
		keep = a.depth <= 0
	}
	if keep {
		a.text = append(a.text, c)
	}
}

func (a *abridger) endsWith(suffix string) bool {
	return len(a.text) >= len(suffix) && string(a.text[len(a.text)-len(suffix):]) == suffix
}
