package human

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Fold drops case and separators, so that max-body, MAX_BODY and maxBody are equal.
func Fold(text string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("-_. ", r) {
			return -1
		}
		return r
	}, strings.ToLower(text))
}

// Choose returns the word that equals text after [Fold]. An error calls text an unknown noun.
func Choose(noun, text string, words []string) (string, error) {
	folded := Fold(text)
	for _, word := range words {
		if Fold(word) == folded {
			return word, nil
		}
	}
	return "", Unknown(noun, text, words)
}

// Unknown is the error for a text that is none of the words. It suggests the nearest.
func Unknown(noun, text string, words []string) error {
	const shortList = 6
	word, edits := Nearest(text, words)
	problem := fmt.Sprintf("unknown %s %s", noun, Quote(text))
	if len(words) <= shortList {
		problem += " (one of " + strings.Join(words, ", ") + ")"
		if edits > (max(len(word), len(clip(text)))+1)/2 {
			return errors.New(problem) // The list says more than a far-fetched guess.
		}
	}
	return fmt.Errorf("%s; did you mean %q?", problem, word)
}

// Nearest returns the word that is the fewest edits from text.
func Nearest(text string, words []string) (word string, edits int) {
	text = Fold(clip(text))
	for i, candidate := range words {
		if d := distance(text, Fold(candidate)); i == 0 || d < edits {
			word, edits = candidate, d
		}
	}
	return word, edits
}

// distance counts the insertions, deletions, substitutions and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-2][j-2])
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}

// Quote makes a user's text fit for an error: short, on one line, and with no password of a misplaced URL.
func Quote(text string) string {
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		text = "..." + text[at:]
	}
	return strconv.Quote(clip(text))
}

func clip(text string) string {
	const longest = 64
	if len(text) > longest {
		return text[:longest] + "..."
	}
	return text
}
