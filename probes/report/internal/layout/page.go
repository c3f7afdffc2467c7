package layout

import (
	"crypto/sha256"
	_ "embed" // for the template and its style
	"encoding/base64"
	"html/template"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/warmgate/warmgate/probes/result"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed charts.html
	chartSource string
	//go:embed style.css
	style string
)

var templates = sync.OnceValue(func() *template.Template {
	t := template.New("page")
	return template.Must(t.Funcs(template.FuncMap{
		"draw": func(block Block) (template.HTML, error) {
			var out strings.Builder
			err := t.ExecuteTemplate(&out, reflect.TypeOf(block).Name(), block)
			return template.HTML(out.String()), err
		},
		"groups":     func(v Intervals) [][]Interval { return [][]Interval{v.Ranked, v.Unranked} },
		"tick":       tick,
		"notice":     func() string { return simulatedNotice },
		"outcomes":   func() []result.Outcome { return result.Outcomes },
		"sheets":     func(m Matrix) []sheet { return m.sheets(24) },
		"sign":       func(outcome result.Outcome) string { return marks[outcome].sign },
		"verdict":    verdict,
		"worstFirst": Findings.worstFirst,
	}).Parse(pageSource + chartSource))
})

// HTML writes documents as one page that needs nothing else, and whose policy allows only its own style sheet.
func HTML(w io.Writer, documents []*Document) error {
	hash := sha256.Sum256([]byte(style))
	var page strings.Builder
	err := templates().Execute(&page, map[string]any{
		"Documents": documents,
		"Simulated": slices.ContainsFunc(documents, func(d *Document) bool { return d.Simulated }),
		"Style":     template.CSS(style),
		"StyleHash": base64.StdEncoding.EncodeToString(hash[:]),
	})
	if err != nil {
		return err
	}
	// The escapes that Printable adds hold no markup, so it is applied to the whole page at once and no template can
	// forget it.
	_, err = io.WriteString(w, printableLines(strings.Split(page.String(), "\n")))
	return err
}
