package human

import "testing"

func TestString(t *testing.T) {
	for text, want := range map[string]string{
		`plain "text" \ é 模型 ✓`:     `plain "text" \ é 模型 ✓`,
		"\x1b[2J\u009b\x00\x7f":     `\x1b[2J\u009b\x00\x7f`,
		"a\r\n\tb\u2028":            `a\r\n\tb\u2028`,
		"\u202eabc\u2066\u200b":     `\u202eabc\u2066\u200b`,
		"\xff\xe2\x82 \ufffd\uffff": `\xff\xe2\x82 ` + "\ufffd" + `\uffff`,
	} {
		if got := Printable(text); got != want {
			t.Errorf("Printable(%q) = %q, want %q", text, got, want)
		}
	}
}
