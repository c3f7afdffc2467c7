package tokenizer

import (
	"errors"
	"fmt"
	"slices"
)

type templatePiece struct {
	ID string `json:"id"`
}

type templateToken struct {
	IDs []uint32 `json:"ids"`
}

// maxSpecials bounds what a template can multiply out to. Real ones add an id or two.
const maxSpecials = 256

// specials returns the ids that post-processors put around a single text.
func specials(processors []*component) (before, after []uint32, err error) {
	templated := false
	for _, c := range processors {
		switch {
		case c.Type == "ByteLevel": // moves offsets only
		case c.Type != "TemplateProcessing":
			return nil, nil, unsupported("type %q", c.Type)
		case templated:
			return nil, nil, unsupported("a second TemplateProcessing")
		default:
			templated = true
			if before, after, err = readTemplate(c); err != nil {
				return nil, nil, err
			}
		}
	}
	// Clipped, so that callers who append to them do not share the result.
	return slices.Clip(before), slices.Clip(after), nil
}

func readTemplate(c *component) (before, after []uint32, err error) {
	side := &before
	texts := 0
	for _, piece := range c.Single {
		if _, ok := piece["Sequence"]; ok {
			side = &after
			texts++
			continue
		}
		name := piece["SpecialToken"].ID
		token, ok := c.SpecialTokens[name]
		if !ok {
			return nil, nil, fmt.Errorf("special token %q is not defined", name)
		}
		if *side = append(*side, token.IDs...); len(*side) > maxSpecials {
			return nil, nil, fmt.Errorf("more than %d special tokens", maxSpecials)
		}
	}
	if texts != 1 {
		return nil, nil, errors.New("the template must hold the text once")
	}
	return before, after, nil
}
