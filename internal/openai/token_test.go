package openai

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
)

func TestElementsAreListedAsTheirMemberIsSteppedOver(t *testing.T) {
	for value, want := range map[string]string{
		`[ {"a": "],\""} , [1] ]`: `[{"a": "],\""} [1]]`,
		`[1]`:                     `[1]`,
		`[]`:                      `[]`,
		`[1, 2, 3]`:               `[]`, // over the limit
		`[1, oops]`:               `[]`,
		`"[1]"`:                   `[]`,
	} {
		var elements [][]byte
		var members string
		for key, value := range MembersAndElements([]byte(`{"m": [0], "m": `+value+`, "z": 1}`), "m", 2, &elements) {
			members += fmt.Sprintf("%s=%s;", key, value)
		}
		if got := fmt.Sprintf("%s", elements); got != want || members != "m=[0];m="+value+";z=1;" {
			t.Errorf("%s: got the elements %s and the members %s", value, got, members)
		}
	}
}

func FuzzCompactAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{` { "a b" : [ 1 ,` + "\n\t" + `"\\" , "\" " ] } `, `[{}]`, `{"a": [1`, `{"a": "b`, `{} {}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got := bytes.Join(slices.Collect(Compact(text)), nil)
		isObject := IsObject(text)
		var want bytes.Buffer
		if json.Compact(&want, text) == nil && (!bytes.Equal(got, want.Bytes()) || isObject != (got[0] == '{')) {
			t.Errorf("%s: got %s, and IsObject says %t", text, got, isObject)
		}
	})
}
