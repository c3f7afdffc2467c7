package openai

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

var (
	setA, replaceA, removeA = Set("a", []byte("0")), Replace("a", []byte("0")), Remove("a")

	splices = []struct {
		object  string
		changes []Change
		want    string
	}{
		{` { } `, []Change{setA}, ` {"a":0 } `},
		{`{"b":1}`, []Change{replaceA, Remove("c")}, `{"b":1}`},
		{`{"b":18446744073709551615 }`, []Change{setA}, `{"b":18446744073709551615,"a":0 }`},
		{`{ "a" : [1,"]"] , "b":{"a":1}}`, []Change{replaceA}, `{ "a" : 0 , "b":{"a":1}}`},
		{`{"\u0061":1,"b":"\\","a":2}`, []Change{setA}, `{"\u0061":0,"b":"\\"}`},
		{`{"a":1, "a":2, "b":3, "a":4, "c":5}`, []Change{removeA}, `{"b":3, "c":5}`},
		{`{ "a":1 }`, []Change{removeA}, `{ }`},
		{`{"a":1}`, []Change{removeA, Set("b", []byte("2"))}, `{"b":2}`},
		{`{"a\x":1,"":NaN}`, []Change{removeA}, `{"a\x":1,"":NaN}`},
		{`{` + strings.Repeat(`"a":1,"b":2,`, 40) + `"c":3}`, []Change{setA}, `{"a":0,` + strings.Repeat(`"b":2,`, 40) + `"c":3}`},
	}
)

func TestSplice(t *testing.T) {
	for _, test := range splices {
		parts := Splice([][]byte{[]byte("head")}, []byte(test.object), test.changes...)
		if got := string(bytes.Join(parts, nil)); got != "head"+test.want || len(parts) > 1+maxPieces {
			t.Errorf("%s became %s in %d pieces, want %s", test.object, got, len(parts), test.want)
		}
	}
}

func TestSpliceDoesNotCopyTheBody(t *testing.T) {
	object := []byte(`{"prompt":"long","a":1}`)
	if parts := Splice(nil, object, setA); &parts[0][0] != &object[0] {
		t.Error("the first piece is a copy")
	}
}

func TestMemberReadsAsPythonDoes(t *testing.T) {
	for object, want := range map[string]string{
		`{"a":1,"\u0061":[2]}`: `[2]`, `{"a":1,"a":null}`: ``, `{"b":{"a":1}}`: ``, `{"a\x":1}`: ``, `["a",1]`: ``, `{"a":"cut`: ``,
	} {
		if got := Member([]byte(object), "a"); string(got) != want {
			t.Errorf("a of %s = %s, want %s", object, got, want)
		}
	}
}

func TestElements(t *testing.T) {
	for list, want := range map[string]string{`[ 1 , "," ,[2,3],{}] ,4`: `1|","|[2,3]|{}`, `[]`: ``, `[1,"cut`: `1`, `{"a":1}`: ``, ``: ``} {
		if got := bytes.Join(slices.Collect(Elements([]byte(list))), []byte("|")); string(got) != want {
			t.Errorf("elements of %s = %s, want %s", list, got, want)
		}
	}
}

// written is a member: its key decoded, and both its halves as they were written.
type written struct{ name, key, value string }

func decodeInOrder(t *testing.T, object []byte) (list []written) {
	t.Helper()
	if !json.Valid(object) {
		t.Fatalf("not JSON: %s", object)
	}
	decoder := json.NewDecoder(bytes.NewReader(object))
	for _, _ = decoder.Token(); decoder.More(); {
		from := decoder.InputOffset()
		name, _ := decoder.Token()
		key := bytes.Trim(object[from:decoder.InputOffset()], ",: \t\r\n")
		var value json.RawMessage
		_ = decoder.Decode(&value)
		list = append(list, written{name.(string), string(key), string(value)})
	}
	return list
}

func FuzzSpliceAgreesWithAnOrderedDecode(f *testing.F) {
	for _, test := range splices {
		for _, plan := range []uint8{0, 0b01_01_01, 0b11_11_11, 0b01_10_11, 0b11_00_01} {
			f.Add([]byte(test.object), plan)
		}
	}
	f.Fuzz(func(t *testing.T, input []byte, plan uint8) {
		if !json.Valid(input) || !utf8.Valid(input) || bytes.TrimSpace(input)[0] != '{' {
			return
		}
		want := decodeInOrder(t, input)
		var changes []Change
		for i, name := range []string{"a", "b", "c"} {
			const keep, set, replace, remove = 0, 1, 2, 3
			action, value := plan>>(2*i)&3, `{"`+name+`":[]}`
			if action == keep {
				continue
			}
			changes = append(changes, [...]Change{set: Set(name, []byte(value)), replace: Replace(name, []byte(value)), remove: Remove(name)}[action])
			named := func(m written) bool { return m.name == name }
			switch at := slices.IndexFunc(want, named); {
			case action == remove:
				want = slices.DeleteFunc(want, named)
			case at >= 0:
				want[at].value = value
				want = slices.Concat(want[:at+1], slices.DeleteFunc(want[at+1:], named))
			case action == set:
				want = append(want, written{name, `"` + name + `"`, value})
			}
		}

		memory := slices.Concat(input, []byte("the next request"))
		parts := Splice(nil, memory[:len(input)], changes...)
		if got := decodeInOrder(t, bytes.Join(parts, nil)); !slices.Equal(got, want) {
			t.Errorf("spliced: %q, want %q", got, want)
		}
		want = append(want, written{"rank", `"rank"`, "1"})
		if got := decodeInOrder(t, bytes.Join(AppendMember(parts, `"rank":1`), nil)); !slices.Equal(got, want) {
			t.Errorf("with a member appended: %q, want %q", got, want)
		}
		if string(memory) != string(input)+"the next request" {
			t.Errorf("the input became %s", memory)
		}
	})
}
