package layout

import (
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/warmgate/warmgate/internal/human"
)

// lineWidth fits a matrix of 12 columns beside names of 22 characters.
const lineWidth = 100

// Text writes a document for a terminal, without colour.
func Text(w io.Writer, d *Document) error {
	t := new(terminal)
	t.alarm(d.Alarm)
	if d.Simulated {
		t.wrap("*** ", simulatedNotice)
	}
	t.wrap("", d.Title+": "+verdict(d.Outcome)+". "+d.Summary)
	t.wrap("", d.Source)
	for _, warning := range d.Warnings {
		t.wrap("Warning: ", warning)
	}
	for _, section := range d.Sections {
		if section.PageOnly {
			continue
		}
		t.line("")
		t.line(section.Title)
		for i, block := range section.Blocks {
			if i > 0 {
				t.line("")
			}
			block.(textBlock).writeText(t)
		}
	}
	// The top has scrolled away by now.
	t.line("")
	if d.Simulated {
		t.wrap("", "SIMULATED "+verdict(d.Outcome)+". "+d.Summary)
	} else {
		t.wrap("", verdict(d.Outcome)+". "+d.Summary)
	}
	t.alarm(d.Alarm)
	_, err := io.WriteString(w, t.out.String())
	return err
}

type terminal struct{ out strings.Builder }

// line writes one line. All output goes through it, so no block can let an escape sequence through.
func (t *terminal) line(text string) {
	t.out.WriteString(strings.TrimRight(human.Printable(text), " "))
	t.out.WriteByte('\n')
}

func (t *terminal) alarm(text string) {
	if text != "" {
		t.line(strings.Repeat("!", lineWidth))
		t.wrap("!!! ", text)
		t.line(strings.Repeat("!", lineWidth))
	}
}

// wrap breaks text at spaces, and indents it to the end of the lead.
func (t *terminal) wrap(lead, text string) {
	indent := columns(lead)
	words, used := []string{}, indent
	for word := range strings.SplitSeq(text, " ") {
		if len(words) > 0 && used+columns(word) > max(lineWidth, indent+30) {
			t.line(lead + strings.Join(words, " "))
			lead = strings.Repeat(" ", indent)
			words = words[:0]
			used = indent
		}
		words = append(words, word)
		used += columns(word) + 1
	}
	t.line(lead + strings.Join(words, " "))
}

// columns is how wide text will be once it is printable.
func columns(text string) (n int) {
	for _, r := range human.Printable(text) {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.Is(unicode.Mn, r):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

// widest grows a column's width to fit a text. A very long text sticks out, so that it does not widen every line.
func widest(sofar int, text string) int {
	return max(sofar, min(columns(text), 48))
}

func pad(text string, to int) string {
	return text + strings.Repeat(" ", max(0, to-columns(text)))
}
