package sim

import (
	"strings"
	"unicode/utf8"
)

// detokenizer turns output tokens into the text that may be sent. It never sees the prompt, so a stop string that begins
// there is not matched, and the rest of a character that begins there is garbage.
type detokenizer struct {
	stops     []string
	minTokens int  // vLLM matches no stop string in this many tokens
	sglang    bool // SGLang's rules apply, not vLLM's

	tokens  int
	partial string // an incomplete character
	held    string
}

// add returns the text that a token releases, and the stop string that it completes, if any.
func (d *detokenizer) add(id int, last bool) (text, stop string) {
	d.tokens++
	if text = vocabulary().text(id); text == turnEnd {
		text = ""
	}
	text, d.partial = splitIncomplete(d.partial + text)
	if last && d.sglang { // vLLM drops it.
		text += d.partial
	}
	searched := len(d.held)
	text = d.held + strings.ToValidUTF8(text, "\uFFFD")
	if at, stop := d.firstStop(text, searched); stop != "" {
		return text[:at], stop
	}
	keep := 0
	if !last {
		keep = d.toHold(text)
	}
	d.held = text[len(text)-keep:]
	return text[:len(text)-keep], ""
}

// firstStop finds the stop string that ends first, after the part of text that has been searched.
func (d *detokenizer) firstStop(text string, searched int) (at int, first string) {
	if !d.sglang && d.tokens <= d.minTokens {
		return 0, ""
	}
	for _, stop := range d.stops {
		from := max(0, searched-len(stop)+1)
		if from > len(text) || stop == "" {
			continue
		}
		if i := strings.Index(text[from:], stop); i >= 0 && (first == "" || from+i+len(stop) < at+len(first)) {
			at, first = from+i, stop
		}
	}
	return at, first
}

// toHold returns how many bytes at the end of text must wait. vLLM always keeps one character less than its longest stop
// string has. SGLang sends nothing while the text ends with the start of one.
func (d *detokenizer) toHold(text string) int {
	characters := 0
	for _, stop := range d.stops {
		if d.sglang && overlap(text, stop) > 0 {
			return len(text)
		}
		characters = max(characters, utf8.RuneCountInString(stop)-1)
	}
	end := len(text)
	for ; !d.sglang && characters > 0; characters-- {
		_, size := utf8.DecodeLastRuneInString(text[:end])
		end -= size
	}
	return len(text) - end
}

// overlap returns the length of the longest end of text that is the start of marker, and not all of it.
func overlap(text, marker string) int {
	for n := min(len(text), len(marker)-1); n > 0; n-- {
		if strings.HasSuffix(text, marker[:n]) {
			return n
		}
	}
	return 0
}

// splitIncomplete splits text before an incomplete character at its end.
func splitIncomplete(text string) (whole, partial string) {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) {
			if utf8.FullRuneInString(text[i:]) {
				break
			}
			return text[:i], text[i:]
		}
	}
	return text, ""
}
