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

// parseKey reads NAME:SECRET or SECRET.
func parseKey(entry string) (APIKey, error) {
	name, text, named := strings.Cut(entry, ":")
	if !named {
		sum := sha256.Sum256([]byte(entry))
		name = fmt.Sprintf("key-%x", sum[:4])
		text = entry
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
