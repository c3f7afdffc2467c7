package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// fold drops what differs between max-body, MAX_BODY and maxBody.
func fold(text string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("-_. ", r) {
			return -1
		}
		return r
	}, strings.ToLower(text))
}

// choose returns the word that text spells. The noun says in an error what text was meant to be.
func choose(noun, text string, words []string) (string, error) {
	folded := fold(text)
	for _, word := range words {
		if fold(word) == folded {
			return word, nil
		}
	}
	return "", unknown(noun, text, words)
}

func unknown(noun, text string, words []string) error {
	const shortList = 6
	word, edits := nearest(text, words)
	problem := fmt.Sprintf("unknown %s %s", noun, quote(text))
	if len(words) <= shortList {
		problem += " (one of " + strings.Join(words, ", ") + ")"
		if edits > (max(len(word), len(clip(text)))+1)/2 {
			return errors.New(problem) // The list says more than a far-fetched guess.
		}
	}
	return fmt.Errorf("%s; did you mean %q?", problem, word)
}

// nearest returns the word that is the fewest edits from text.
func nearest(text string, words []string) (word string, edits int) {
	text = fold(clip(text))
	for i, candidate := range words {
		if d := distance(text, fold(candidate)); i == 0 || d < edits {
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

// quote makes a user's text fit for an error: short, on one line, and with no password of a misplaced URL.
func quote(text string) string {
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
