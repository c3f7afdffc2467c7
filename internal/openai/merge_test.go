package openai

import (
	"encoding/json"
	"maps"
	"reflect"
	"testing"
	"unicode/utf8"
)

var merges = []struct{ object, value, want string }{
	{`{"b":1}`, `{"x":1}`, `{"b":1,"a":{"x":1}}`},
	{`{"a":{ "y" : [1] },"b":1}`, `{"x":1}`, `{"b":1,"a":{"y":[1],"x":1}}`},
	{`{"\u0061":{"\u0078":0,"\"":2}}`, `{"x":null}`, `{"a":{"\"":2,"x":null}}`},
	{`{"a":{"y":1},"a":{"z":1}}`, `{"x":1}`, `{"a":{"z":1,"x":1}}`},
	{`{"a":{"y":1}}`, `{ }`, `{"a":{"y":1 }}`},
	{`{"a":{}}`, `{"x":1}`, `{"a":{"x":1}}`},
	{`{"a":null}`, `{"x":1}`, `{"a":{"x":1}}`},
	{`{"a":"{}"}`, `{"x":1}`, `{"a":{"x":1}}`},
}

func TestMergeKeepsTheMembersThatItDoesNotSet(t *testing.T) {
	for _, test := range merges {
		if got := Spliced([]byte(test.object), Merge("a", []byte(test.value))); string(got) != test.want {
			t.Errorf("%s became %s, want %s", test.object, got, test.want)
		}
	}
}

func FuzzMergeAgreesWithADecode(f *testing.F) {
	for _, test := range merges {
		f.Add([]byte(test.object), []byte(test.value))
	}
	f.Fuzz(func(t *testing.T, object, value []byte) {
		var want, added, got map[string]any
		if json.Unmarshal(object, &want) != nil || json.Unmarshal(value, &added) != nil || want == nil || added == nil || !utf8.Valid(object) {
			return
		}
		both := map[string]any{}
		old, _ := want["a"].(map[string]any)
		maps.Copy(both, old)
		maps.Copy(both, added)
		want["a"] = both
		result := Spliced(object, Merge("a", value))
		if err := json.Unmarshal(result, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s and %s became %s: %v", object, value, result, err)
		}
	})
}
