package prompt

import (
	"slices"

	"github.com/warmgate/warmgate/internal/openai"
)

// object is a JSON object that is being written.
type object []byte

// with adds a member, unless its value is missing or null. The key is already escaped.
func (o object) with(key string, value raw) object {
	if !value.isSet() {
		return o
	}
	return o.append(key, value)
}

// withMembers adds the members of another object, apart from those named.
func (o object) withMembers(other raw, except ...string) object {
	for key, value := range openai.Members(other) {
		if !slices.Contains(except, string(key)) {
			o = o.append(string(key), value)
		}
	}
	return o
}

func (o object) append(key string, value raw) object {
	opening := `,"`
	if len(o) == 0 {
		opening = `{"`
	}
	o = append(append(o, opening...), key...)
	return append(append(o, `":`...), value...)
}

// close ends an object that has at least one member.
func (o object) close() raw { return raw(append(o, '}')) }
