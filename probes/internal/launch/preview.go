package launch

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode"

	"github.com/warmgate/warmgate/probes/internal/plan"
)

// Preview returns each worker's variables and start line, quoted for a shell, with secrets hidden. What
// a launch assigns is shown as placeholders. The error is a [*Failure].
func Preview(d plan.Deployment) ([]string, error) {
	var lines []string
	for _, s := range workerSpecs(d.Topology) {
		l, err := compose(d, s, "")
		if err != nil {
			return nil, err
		}
		var hidden secrets
		hidden.addNamed(os.Environ())
		hidden.addFrom(l)
		var shown []string
		for _, variable := range l.env {
			name, value, _ := strings.Cut(variable, "=")
			shown = append(shown, quote(name)+"="+quote(hidden.hide(value)))
		}
		for _, word := range hidden.hideAll(l.words) {
			shown = append(shown, quote(word))
		}
		lines = append(lines, strings.Join(shown, " "))
	}
	if len(lines) == 0 {
		return nil, failf(UnsupportedTopology, "the topology has no workers")
	}
	return lines, nil
}

// A shell leaves braces alone unless they hold a comma or two dots.
var plainWord = regexp.MustCompile(`^([\w@%+=:,./-]|\{[a-z-]+\})+$`)

func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	if !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	var escaped strings.Builder
	for _, b := range []byte(word) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&escaped, `\x%02x`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return "$'" + escaped.String() + "'"
}
