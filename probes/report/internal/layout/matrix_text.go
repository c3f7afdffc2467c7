package layout

import "strings"

func (m Matrix) writeText(t *terminal) {
	for _, sheet := range m.sheets(12) {
		sheet.writeText(t)
		t.line("")
	}
	t.line("part = partial, block = blocked, defer = deferred, . = no such cell")
}

func (s sheet) writeText(t *terminal) {
	nameWidth, widths := 0, make([]int, len(s.Heads[2]))
	for _, row := range s.Rows {
		nameWidth = widest(nameWidth, row.Name)
		for i, slot := range row.Slots {
			widths[i] = widest(widths[i], slotText(slot))
		}
	}
	widthOf := func(head span) int {
		total := head.Width - 1
		for _, width := range widths[head.First:][:head.Width] {
			total += width
		}
		return total
	}
	for level := 2; level >= 0; level-- {
		for _, head := range s.Heads[level] {
			widths[head.First+head.Width-1] += widest(widthOf(head), head.Text) - widthOf(head)
		}
	}
	draw := func(name string, spans []span) {
		line := []string{pad(name, nameWidth)}
		for _, span := range spans {
			if s.StartsGroup(span.First) {
				line = append(line, "|")
			}
			line = append(line, pad(span.Text, widthOf(span)))
		}
		t.line(strings.Join(line, " "))
	}
	for _, heads := range s.Heads {
		draw("", heads)
	}
	for _, row := range s.Rows {
		spans := make([]span, len(row.Slots))
		for i, slot := range row.Slots {
			spans[i] = span{slotText(slot), i, 1}
		}
		draw(row.Name, spans)
	}
}

func slotText(slot []Value) string {
	if len(slot) == 0 {
		return "."
	}
	var words []string
	for _, value := range slot {
		words = append(words, marks[value.Outcome].word)
	}
	return strings.Join(words, "+")
}
