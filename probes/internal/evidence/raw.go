package evidence

import (
	"encoding/json/v2"
	"unicode/utf8"
)

// Raw is bytes as they were sent. It is stored as text if it is text, so that people can read it, and as base64 otherwise.
type Raw []byte

type binary struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements json.Marshaler.
func (r Raw) MarshalJSON() ([]byte, error) {
	if utf8.Valid(r) {
		return json.Marshal(string(r))
	}
	return json.Marshal(binary{r})
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *Raw) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*r = Raw(text)
		return nil
	}
	var b binary
	err := json.Unmarshal(data, &b)
	*r = b.Base64
	return err
}
