package prompt

import "github.com/ardanlabs/jinja"

// A rewritten template prints through its guard, which bounds the output and avoids the library's copies of it.

// write prints to the output.
func (g *guard) write(args []jinja.Value, _ keywords) (_ jinja.Value, err error) {
	g.out, err = g.print(g.out, args)
	return emptyString, err
}

// text prints within a block whose output the library collects.
func (g *guard) text(args []jinja.Value, _ keywords) (jinja.Value, error) {
	printed, err := g.print(g.out[len(g.out):], args) // The buffer's spare capacity serves as scratch space.
	if err != nil {
		return emptyString, err
	}
	text := jinja.NewString(string(printed))
	return text, g.countText(text)
}

func (g *guard) print(out []byte, values []jinja.Value) ([]byte, error) {
	if err := g.check(values...); err != nil {
		return nil, err
	}
	for _, value := range values {
		text := str(value)
		if len(out)+len(text) > maxText {
			return nil, runaway("it printed over 8 MiB")
		}
		out = append(out, text...)
	}
	return out, nil
}
