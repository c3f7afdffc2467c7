package prompt

import (
	"strings"
	"testing"

	"github.com/ardanlabs/jinja"
)

func TestOnlyLoopsWithNothingLeftToDoEndEarly(t *testing.T) {
	const (
		start = `{% set ns = namespace(on=true, n=0) %}{% macro count() %}{% set ns.n = ns.n + 1 %}{% endmacro %}`
		found = `{{ m.i }}{% set ns.on = false %}`
	)
	for body, early := range map[string]bool{
		`{% set i = (ms|length - 1) - loop.index0 %}{% if ns.on and i < 2 %}` + found + `{% endif %}`: true,
		`{% if ns.on %}{% if m.on %}` + found + `{% else %}-{% endif %}{% endif %}`:                   true,
		`{% if not ns.n %}{{ m.i }}{% set ns.n = m.i %}{% endif %}`:                                   true,
		`{% if ns.n %}{% elif m.on %}{% set ns.n = m.i %}{% else %}-{% endif %}`:                      true,
		`{% if m.on and 'j' not in m %}{% set ns.n = true %}{% endif %}`:                              true,

		`{% if ns.n %}-{% elif m.on %}{% set ns.n = m.i %}{% endif %}`:           false,
		`{% if ns.n and m.i < 2 %}{% else %}{% set ns.n = m.i + 1 %}{% endif %}`: false,
		`{% if m.on %}{% set ns.n = m.i %}{% endif %}`:                           false,
		`{% if m.on %}{% set ns.n = true %}-{% endif %}`:                         false,
		`{% if m.on and not count() %}{% set ns.on = true %}{% endif %}`:         false,
		`{% if ns.on %}` + found + `{% else %}-{% endif %}`:                      false,
		`{% if ns.on %}` + found + `{% elif m.on %}-{% endif %}`:                 false,
		`{% if ns.on %}` + found + `{% endif %}-`:                                false,
		`-{% if ns.on %}` + found + `{% endif %}`:                                false,
		`{% if ns.on and m.on or m.i %}` + found + `{% endif %}`:                 false,
		`{% if ns.on and m.on if m.i < 2 else 1 %}` + found + `{% endif %}`:      false,
		`{% if m.on %}` + found + `{% endif %}`:                                  false,
		`{% if loop.last %}` + found + `{% endif %}`:                             false,
		`{% set x = m %}{% if x.on %}` + found + `{% endif %}`:                   false,
		`{% set x = count() %}{% if ns.on %}` + found + `{% endif %}`:            false,
		`{% set ns.n = m.i %}{% if ns.on %}` + found + `{% endif %}`:             false,
	} {
		source := start + `{% set ms = [{'i': 0, 'on': false}, {'i': 1, 'on': true}, {'i': 2, 'on': true}] %}` +
			`{% for m in ms %}` + body + `{% endfor %}{{ ns.n }}`
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatalf("%s: %v", body, err)
			}
		}
		tags, err := scan(source)
		must(err)
		rewritten, err := rewrite(tags)
		must(err)
		plain, err := jinja.Compile(source)
		must(err)
		want, err := plain.RenderValues(keywords{})
		must(err)
		guarded, err := compile(source)
		must(err)
		got, err := guarded.render(t.Context(), keywords{}, nil)
		must(err)
		if string(got) != want || strings.Contains(rewritten, "break") != early {
			t.Errorf("%s\nprints %q, want %q; early should be %t in\n%s", body, got, want, early, rewritten)
		}
	}
}
