package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/internal/human"
)

// Placeholders are the words that the launcher replaces, where they stand in braces in an engine's
// program, command, stop, args or env. All other braces are text.
var Placeholders = []string{
	"model", "revision", "served-name", "image", "name", "role",
	"host", "port", "events-port", "replay-port", "side-port", "gpus",
	"tensor-parallel", "context-length", "memory-utilization", "max-seqs",
}

var bracedWord = regexp.MustCompile(`([${]?)\{([A-Za-z][\w-]*)\}`)

// readTemplate reads an argument or a variable's value. Its errors quote no more than a placeholder.
func readTemplate(n setting.Node) (string, error) {
	text, err := n.Scalar()
	if err != nil {
		return "", err
	}
	if strings.ContainsRune(text, 0) {
		return "", n.Errorf("no program can be given a NUL character")
	}
	for _, match := range bracedWord.FindAllStringSubmatch(text, -1) {
		before, word := match[1], match[2]
		switch known := slices.Contains(Placeholders, word); {
		case before == "$":
			return "", n.Errorf("there is no shell to expand %s; placeholders have no $", human.Quote(match[0]))
		case before == "{" && known:
			return "", n.Errorf("write {%s} with single braces", word)
		case before == "" && !known: // Other words in double braces belong to a chat template.
			return "", n.Wrap(human.Unknown("placeholder", word, Placeholders))
		}
	}
	return text, nil
}

func uses(placeholder string, lists ...[]string) bool {
	return slices.ContainsFunc(slices.Concat(lists...), func(word string) bool { return strings.Contains(word, "{"+placeholder+"}") })
}
