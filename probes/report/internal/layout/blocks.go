package layout

import "strings"

// List is a list of sentences.
type List []string

func (l List) empty() bool { return len(l) == 0 }

func (l List) writeText(t *terminal) {
	for _, item := range l {
		t.wrap("  - ", item)
	}
}

// Facts are named values.
type Facts []Fact

// Fact is one of Facts.
type Fact struct{ Name, Text string }

// Add appends a fact, unless it has no text.
func (f *Facts) Add(name, text string) {
	if text != "" {
		*f = append(*f, Fact{name, text})
	}
}

func (f Facts) empty() bool { return len(f) == 0 }

func (f Facts) writeText(t *terminal) {
	width := 0
	for _, fact := range f {
		width = widest(width, fact.Name)
	}
	for _, fact := range f {
		t.wrap("  "+pad(fact.Name, width)+"  ", fact.Text)
	}
}

// Table has as many values in each row as in its head. A terminal wraps the last column only.
type Table struct {
	Caption string
	Head    []string
	Rows    [][]Value
	Numbers Columns // which are set to the right
}

// Columns are those from From, and before To.
type Columns struct{ From, To int }

// Has says whether a column is one of them.
func (c Columns) Has(column int) bool { return c.From <= column && column < c.To }

// Add appends a row.
func (b *Table) Add(row ...Value) { b.Rows = append(b.Rows, row) }

func (b Table) empty() bool { return len(b.Rows) == 0 }

func (b Table) writeText(t *terminal) {
	if b.Caption != "" {
		t.wrap("  ", b.Caption)
	}
	rows := append([][]Value{Plain(b.Head...)}, b.Rows...)
	widths, last := make([]int, len(b.Head)), len(b.Head)-1
	for _, row := range rows {
		for i := range widths {
			widths[i] = widest(widths[i], row[i].Text)
		}
	}
	for _, row := range rows {
		var lead strings.Builder
		for i, width := range widths {
			text := row[i].Text
			switch {
			case b.Numbers.Has(i):
				lead.WriteString("  " + pad("", width-columns(text)) + text)
			case i < last:
				lead.WriteString("  " + pad(text, width))
			}
		}
		if b.Numbers.Has(last) {
			t.line(lead.String())
		} else {
			t.wrap(lead.String()+"  ", row[last].Text)
		}
	}
}

// Note says how to read what is above it.
type Note string

func (n Note) empty() bool { return n == "" }

func (n Note) writeText(t *terminal) { t.wrap("  ", string(n)) }

// Cards hold the details that values link to.
type Cards []Card

// Card is folded until it is linked to or opened. Only the sections of its Body show.
type Card struct {
	ID     string
	Title  string
	Status Value
	Body   Document
}

func (c Cards) empty() bool { return len(c) == 0 }
