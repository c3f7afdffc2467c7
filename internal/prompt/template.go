package prompt

import (
	"context"
	"fmt"
	"strings"

	"github.com/ardanlabs/jinja"
)

type template struct {
	program          *jinja.Template
	loopsOverContent bool
	knowsDeveloper   bool
}

func compile(source string) (*template, error) {
	program, err := jinja.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrTemplate, err)
	}
	return &template{program: program, knowsDeveloper: strings.Contains(source, `"developer"`) || strings.Contains(source, `'developer'`)}, nil
}

func (t *template) render(_ context.Context, variables map[string]jinja.Value, out []byte) ([]byte, error) {
	text, err := t.program.RenderValues(variables)
	if err != nil {
		return nil, ErrTemplate
	}
	return append(out, text...), nil
}
