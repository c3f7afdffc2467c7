package resume

import (
	"strings"
	"unicode/utf8"
)

// longestWord bounds how far a checkpoint goes back to find the start of a word, in bytes.
const longestWord = 64

// checkpoint says how much of the reasoning and of the content the new replica is given. It generates the rest.
type checkpoint [arguments]int

// end is the latest checkpoint. It comes before any tool call, since an engine can parse a call only from its start.
func (a *answer) end() checkpoint {
	return checkpoint{reasoning: a.texts[reasoning].Len(), content: a.beforeCalls}
}

// lastKind is the kind of text that the answer has last, before any tool call.
func (a *answer) lastKind() kind {
	if a.beforeCalls > 0 {
		return content
	}
	return reasoning
}

// lastWord is a checkpoint just before the end. Having the last word repeated shows that the new engine parses the
// answer as the old one did. It also mends a cut inside a token, and lets the engine see a stop string that spans the seam.
func (a *answer) lastWord(stops []string) checkpoint {
	at, k := a.end(), a.lastKind()
	if len(a.calls) > 0 {
		return at // The calls are repeated.
	}
	text := a.texts[k].String()
	end := len(text) - max(stopPrefix(text, stops), 1)
	for i := end; i >= max(end-longestWord, 0); i-- {
		// Every tokenizer in use starts a token at a single space.
		if i == 0 || text[i] == ' ' && text[i-1] > ' ' {
			at[k] = i
			return at
		}
	}
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	at[k] = max(end, 0)
	return at
}

// endsCleanly reports whether an engine could go on from the answer's very end. It would not see a stop string that
// begins there, and SGLang sends U+FFFD for a character in which it aborts.
func (a *answer) endsCleanly(stops []string) bool {
	text := a.texts[a.lastKind()].String()
	return stopPrefix(text, stops) == 0 && !strings.HasSuffix(text, string(utf8.RuneError))
}

// stopPrefix returns the length of the longest end of text that could begin a stop string.
func stopPrefix(text string, stops []string) (longest int) {
	for _, stop := range stops {
		for n := min(len(stop)-1, len(text)); n > longest; n-- {
			if strings.HasSuffix(text, stop[:n]) {
				longest = n
			}
		}
	}
	return longest
}
