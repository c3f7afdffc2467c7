package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var comment = regexp.MustCompile(`(?m)(^|[ \t])#.*$`)

// keys reads the secret as a list of clients' keys. Its errors give a key's position and never
// its name, since the start of a bare secret with a colon in it is read as a name.
func (s secret) keys() ([]APIKey, error) {
	if s.origin == "" {
		return nil, nil
	}
	entries := strings.Split(s.text, ",")
	place := "%s entry %d"
	if s.isFile {
		entries = strings.Split(comment.ReplaceAllString(s.text, ""), "\n")
		place = "%s:%d"
	}
	var keys []APIKey
	names, secrets := map[string]origin{}, map[string]origin{}
	for i, entry := range entries {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		here := origin(fmt.Sprintf(place, s.origin, i+1))
		key, err := parseKey(entry)
		if err != nil {
			return nil, here.wrap(err)
		}
		if first, taken := secrets[key.Secret]; taken {
			return nil, here.wrap(fmt.Errorf("the same secret as at %s", first))
		}
		if first, taken := names[key.Name]; taken {
			return nil, here.wrap(fmt.Errorf("the same name as at %s", first))
		}
		names[key.Name], secrets[key.Secret] = here, here
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, s.wrap(errors.New("holds no keys; to serve without client keys, remove the setting"))
	}
	return keys, nil
}

var (
	// assignment matches NAME=SECRET. Base64 has its = signs only at the end, so it never does.
	assignment = regexp.MustCompile(`^([\w.@-]+)\s*=([^=].*)$`)
	// plainWords tells a name that someone chose from the start of a random secret, which mixes its cases.
	plainWords = regexp.MustCompile(`^(([A-Z]?[a-z]+|[A-Z]+|[0-9]+)[0-9]*([_.@-]|$))+$`)
)

// splitKey reads NAME:SECRET, NAME=SECRET or SECRET, and gives the last a name.
func splitKey(entry string) (name, text string, err error) {
	if parts := assignment.FindStringSubmatch(entry); parts != nil {
		if !plainWords.MatchString(parts[1]) || strings.Contains(entry, ":") {
			return "", "", errors.New("cannot tell whether = ends a name or is part of the secret; write NAME:SECRET")
		}
		return parts[1], parts[2], nil
	}
	if name, text, named := strings.Cut(entry, ":"); named {
		return name, text, nil
	}
	// An unset variable leaves a name and an = sign, which anyone could guess. Base64 comes in fours.
	if name, found := strings.CutSuffix(entry, "="); found && plainWords.MatchString(name) && len(entry)%4 != 0 {
		return name, "", nil
	}
	sum := sha256.Sum256([]byte(entry))
	return fmt.Sprintf("key-%x", sum[:4]), entry, nil
}

func parseKey(entry string) (APIKey, error) {
	name, text, err := splitKey(entry)
	if err != nil {
		return APIKey{}, err
	}
	key := APIKey{Name: strings.TrimSpace(name), Secret: strings.TrimSpace(text)}
	switch {
	case !isToken(key.Name):
		return APIKey{}, errors.New("a key's name must be printable ASCII with no spaces")
	case strings.Contains(entry, ","):
		return APIKey{}, errors.New("a key cannot hold a comma; write one NAME:SECRET a line")
	}
	return key, checkSecret(key.Secret)
}
