package sim

import (
	"encoding/json/jsontext"
	"math"
	"strconv"
	"strings"
)

// rawJSON is a JSON value kept as text.
type rawJSON string

func (r *rawJSON) UnmarshalJSON(data []byte) error {
	*r = rawJSON(data)
	return nil
}

// pythonJSON returns source as Python would load and dump it, which is what a template's tojson shows.
func pythonJSON(source string) (text string, ok bool) {
	repeats := jsontext.AllowDuplicateNames(true)
	if !jsontext.Value(source).IsValid(repeats) {
		return "", false
	}
	return dumpValue(jsontext.NewDecoder(strings.NewReader(source), repeats)), true
}

// dumpValue consumes one value, which must be valid.
func dumpValue(dec *jsontext.Decoder) string {
	switch token, _ := dec.ReadToken(); token.Kind() {
	case '{':
		return "{" + strings.Join(dumpMembers(dec), ", ") + "}"
	case '[':
		var items []string
		for dec.PeekKind() != ']' {
			items = append(items, dumpValue(dec))
		}
		_, _ = dec.ReadToken()
		return "[" + strings.Join(items, ", ") + "]"
	case '"':
		quoted, _ := jsontext.AppendQuote(nil, token.String())
		return string(quoted)
	case '0':
		return dumpNumber(token.String())
	default:
		return token.String()
	}
}

// dumpMembers gives a repeated name its first place and its last value, as a dict does.
func dumpMembers(dec *jsontext.Decoder) (members []string) {
	places := make(map[string]int)
	for dec.PeekKind() != '}' {
		name := dumpValue(dec)
		if _, seen := places[name]; !seen {
			places[name] = len(members)
			members = append(members, "")
		}
		members[places[name]] = name + ": " + dumpValue(dec)
	}
	_, _ = dec.ReadToken()
	return members
}

func dumpNumber(literal string) string {
	if literal == "-0" {
		return "0"
	}
	if !strings.ContainsAny(literal, ".eE") {
		return literal
	}
	f, _ := strconv.ParseFloat(literal, 64) // infinite if out of range
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}
