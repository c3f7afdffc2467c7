package launch

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	mask = "***"
	// minSecret is the length of the shortest secret. It keeps a setting such as USE_TOKEN=1 from hiding every 1.
	minSecret = 4
)

var (
	// KEY and TOKEN count only as a name's last word: --max-num-batched-tokens and --token-budget are no secrets.
	secretName  = regexp.MustCompile(`(?i)(^|[-_.])((api|access|auth)?(key|token)|(api|access)[-_]?keys|key[-_]id|pass|auth|authorization|credentials?)$|secret|passw(or)?d|passphrase`)
	pathName    = regexp.MustCompile(`(?i)[-_.](file|path|dir)$`)
	jsonMember  = regexp.MustCompile(`"([\w.-]+)"\s*:\s*"((?:[^"\\]|\\.)*)"`)
	urlPassword = regexp.MustCompile(`://[^/:@\s]*:([^/@\s]+)@`)
	// Engines also read the hub's token from a file, which we never see.
	hubToken = regexp.MustCompile(`hf_[A-Za-z0-9]{34,}`)
)

func looksSecret(name string) bool {
	return secretName.MatchString(name) && !pathName.MatchString(name)
}

// secrets are values that must not be shown or kept.
type secrets struct {
	values []string // longest first, as one may hold another
}

func (s *secrets) add(values ...string) {
	for _, value := range values {
		// Logs are cleaned a line at a time.
		for _, part := range strings.FieldsFunc(value, func(r rune) bool { return r == '\n' || r == '\r' }) {
			if len(part) < minSecret || strings.EqualFold(part, "true") || strings.EqualFold(part, "false") {
				continue
			}
			quoted := strconv.Quote(part)
			for _, form := range []string{part, quoted[1 : len(quoted)-1], strings.ReplaceAll(part, `\`, `\\`), url.QueryEscape(part)} {
				if !slices.Contains(s.values, form) {
					s.values = append(s.values, form)
				}
			}
		}
	}
	slices.SortStableFunc(s.values, func(a, b string) int { return len(b) - len(a) })
}

// addNamed finds NAME=secret, --flag=secret, --flag secret, --env=NAME=secret, "name":"secret" and URLs' passwords.
func (s *secrets) addNamed(words []string) {
	for i, word := range words {
		if strings.HasPrefix(word, "-") && !strings.Contains(word, "=") && looksSecret(word) &&
			i+1 < len(words) && !strings.HasPrefix(words[i+1], "--") {
			s.add(words[i+1])
		}
		for name, value, ok := strings.Cut(word, "="); ok; name, value, ok = strings.Cut(value, "=") {
			if looksSecret(name) {
				s.add(value)
				break
			}
		}
		for _, member := range jsonMember.FindAllStringSubmatch(word, -1) {
			if looksSecret(member[1]) {
				s.add(member[2])
			}
		}
		for _, match := range urlPassword.FindAllStringSubmatch(word, -1) {
			s.add(match[1])
		}
	}
}

func (s *secrets) addFrom(l startLine) {
	s.addNamed(l.env)
	s.addNamed(l.words)
	s.addNamed(l.stop)
}

func (s *secrets) hide(text string) string {
	for _, value := range s.values {
		text = strings.ReplaceAll(text, value, mask)
	}
	return hubToken.ReplaceAllLiteralString(text, mask)
}

func (s *secrets) hideAll(words []string) []string {
	hidden := make([]string, len(words))
	for i, word := range words {
		hidden[i] = s.hide(word)
	}
	return hidden
}

// longest bounds how much of a secret the end of a text may hold.
func (s *secrets) longest() int {
	const roomForHubToken = 64
	if len(s.values) == 0 {
		return roomForHubToken
	}
	return max(len(s.values[0]), roomForHubToken)
}
