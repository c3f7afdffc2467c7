package openai

import "bytes"

// merged returns object with those members of old that it lacks. An old value that is no object is left out.
func merged(old, object []byte) []byte {
	if !IsObject(old) {
		return object
	}
	taken := map[string]bool{}
	for key := range Members(object) {
		taken[string(key)] = true
	}
	both := []byte{'{'}
	for key, value := range Members(old) {
		keyAt := cap(old) - cap(key) - 1
		quoted := old[keyAt : keyAt+len(key)+2]
		if name, _ := Text(quoted); !taken[string(name)] {
			both = append(both, quoted...)
			both = append(both, ':')
			both = append(both, value...)
			both = append(both, ',')
		}
	}
	if len(taken) == 0 {
		both = bytes.TrimSuffix(both, []byte(","))
	}
	_, members, _ := bytes.Cut(object, []byte("{"))
	return append(both, members...)
}
