package tokenizer

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"
)

// A stage is a step of pre-tokenizing: it cuts pieces of text smaller, or rewrites them.
type stage interface {
	// chain returns a sink that passes what becomes of each piece on to next.
	chain(e *encoder, next sink) sink
	// atBoundary returns what the two characters at a boundary become, and what a cut there does to the stage's
	// result.
	atBoundary(s boundary) (boundary, cutEffect)
}

func newStages(components []*component) (stages []stage, byteLevel bool, err error) {
	if len(components) > maxComponents {
		return nil, false, unsupported("a sequence of more than %d", maxComponents)
	}
	for _, c := range components {
		if byteLevel {
			return nil, false, unsupported("%q after ByteLevel", c.Type)
		}
		var more []stage
		switch c.Type {
		case "ByteLevel":
			byteLevel = true
			more = byteLevelStages(c)
		case "Digits":
			limit := math.MaxInt
			if c.IndividualDigits {
				limit = 1
			}
			more = []stage{digitScanner(limit)}
		case "Metaspace":
			more, err = metaspaceStages(c)
		case "Split":
			more = make([]stage, 1)
			more[0], err = newSplit(c)
		default:
			err = unsupported("type %q", c.Type)
		}
		if err != nil {
			return nil, false, err
		}
		stages = append(stages, more...)
	}
	return stages, byteLevel, nil
}

func byteLevelStages(c *component) (stages []stage) {
	if trueIfUnset(c.AddPrefixSpace) {
		stages = append(stages, spaceReplacer{mark: " ", scheme: "always"})
	}
	if trueIfUnset(c.UseRegex) {
		stages = append(stages, scanners[gpt2Pattern])
	}
	return stages
}

func metaspaceStages(c *component) ([]stage, error) {
	if utf8.RuneCountInString(c.Replacement) != 1 {
		return nil, fmt.Errorf("the replacement of Metaspace is %q, not one character", c.Replacement)
	}
	s := spaceReplacer{mark: c.Replacement, scheme: cmp.Or(c.PrependScheme, "always")}
	if s.scheme != "always" && s.scheme != "first" && s.scheme != "never" {
		return nil, unsupported("prepend_scheme %q", s.scheme)
	}
	if !trueIfUnset(c.AddPrefixSpace) {
		s.scheme = "never"
	}
	if trueIfUnset(c.Split) {
		return []stage{s, split{pattern: literal(s.mark), behavior: mergedWithNext}}, nil
	}
	return []stage{s}, nil
}

// A spaceReplacer replaces each space with mark. Its scheme says which pieces also get a mark in front: "always",
// "never", or only the "first".
type spaceReplacer struct {
	mark, scheme string
}

func (s spaceReplacer) chain(_ *encoder, next sink) sink {
	return func(text string, at position) {
		text = strings.ReplaceAll(text, " ", s.mark)
		if (s.scheme == "always" || s.scheme == "first" && at == textStart) && !strings.HasPrefix(text, s.mark) {
			text = s.mark + text
		}
		next(text, at)
	}
}

func (s spaceReplacer) atBoundary(at boundary) (boundary, cutEffect) {
	mark, _ := utf8.DecodeRuneInString(s.mark)
	if at.right == ' ' {
		at.right = mark
	}
	if at.left == ' ' || s.scheme == "always" && at.right != mark {
		return at, cutUnsafe
	}
	return at, cutNeutral
}
