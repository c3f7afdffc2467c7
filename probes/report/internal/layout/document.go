// Package layout shows a document in a terminal, as a page and as JUnit XML. It knows no kind of result.
//
// All text in a document is raw: each format makes it safe on the way out.
package layout

import "github.com/warmgate/warmgate/probes/result"

// Document is the report of one result, in no particular format.
type Document struct {
	Name      string // of its kind
	Title     string
	Outcome   result.Outcome
	Summary   string
	Source    string // what wrote the result, and when
	Simulated bool
	// Alarm describes damage that the reader must repair. It is shown where it cannot be missed.
	Alarm string
	// Warnings change how the result should be read, so they come first.
	Warnings []string
	Sections []Section
	Tests    []Test
}

// Section is a heading and what is under it.
type Section struct {
	Title    string
	Blocks   []Block
	PageOnly bool // too long for a terminal
}

// A Block is a part of a section. On a page, the template named after its type draws it.
type Block interface {
	empty() bool
}

// A textBlock can also draw itself in a terminal, as charts and cards cannot.
type textBlock interface {
	writeText(t *terminal)
}

// Add appends a section of those blocks that have content, if any has. Unless the document is a card's body, they must
// be blocks that a terminal can draw.
func (d *Document) Add(title string, blocks ...Block) {
	d.add(Section{Title: title}, blocks)
}

// AddToPage is Add for what a terminal leaves out.
func (d *Document) AddToPage(title string, blocks ...Block) {
	d.add(Section{Title: title, PageOnly: true}, blocks)
}

func (d *Document) add(section Section, blocks []Block) {
	for _, block := range blocks {
		if !block.empty() {
			section.Blocks = append(section.Blocks, block)
		}
	}
	if len(section.Blocks) > 0 {
		d.Sections = append(d.Sections, section)
	}
}

// Value is a piece of text, which may stand for an outcome and may link to a card.
type Value struct {
	Text    string
	Outcome result.Outcome
	Card    string
}

// Plain makes values that are only text.
func Plain(texts ...string) []Value {
	values := make([]Value, len(texts))
	for i, text := range texts {
		values[i].Text = text
	}
	return values
}

const simulatedNotice = "SIMULATED: simulated engines produced results here. Those say nothing about any real engine, model or GPU."
