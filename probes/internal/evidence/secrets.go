package evidence

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"
)

const (
	hidden = "[hidden]"
	// minSecret is the length below which a key is a dummy value such as "EMPTY". Hiding it would corrupt ordinary
	// words.
	minSecret = 8
)

// Hide takes a secret out of text, as a Writer does out of its records.
func Hide(text, secret string) string {
	if len(secret) < minSecret {
		return text
	}
	return strings.ReplaceAll(text, secret, hidden)
}

// encodeWithout encodes a record with its secrets hidden. A Raw is cleaned before encoding, since base64 would
// disguise them, and everything else after.
func encodeWithout(secrets []string, record any) ([]byte, error) {
	hideInRaw := json.MarshalFunc(func(r Raw) ([]byte, error) {
		for _, secret := range secrets {
			r = bytes.ReplaceAll(r, []byte(secret), []byte(hidden))
		}
		return r.MarshalJSON()
	})
	encoded, err := json.Marshal(record, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), json.WithMarshalers(hideInRaw))
	for _, secret := range secrets {
		quoted, _ := jsontext.AppendQuote(nil, secret) // Invalid UTF-8 is replaced, as it is in the record.
		encoded = bytes.ReplaceAll(encoded, quoted[1:len(quoted)-1], []byte(hidden))
	}
	return encoded, err
}
