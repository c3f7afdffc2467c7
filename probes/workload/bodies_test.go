package workload

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	chat       = `{"messages": [{"role": "user", "content": "caf\u00e9 é \ud83d"}], "seed": 9007199254740993}`
	completion = `{"prompt": [1, 2]}`
	bodies     = chat + "\n" + `{"custom_id": "a", "method": "POST", "url": "/v1/completions", "body": ` + completion + "}\n"
)

func readAllBodies(text string) (all []Body, err error) {
	for body, err := range ReadBodies(strings.NewReader(text)) {
		if err != nil {
			return all, err
		}
		all = append(all, body)
	}
	return all, nil
}

func TestBodiesReadTheSameHoweverTheyWereSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(bodies)
	if err != nil {
		t.Fatal(err)
	}
	want := []Body{{JSON: []byte(chat), Chat: true}, {JSON: []byte(completion)}}
	for name, text := range map[string]string{
		"clean":        bodies,
		"UTF-16":       utf16,
		"joined files": "\ufeff" + strings.ReplaceAll(bodies, "\n", "\n\ufeff"),
		"CRLF":         strings.ReplaceAll(bodies, "\n", "\r\n"),
		"blank lines":  "\n" + strings.ReplaceAll(bodies, "\n", "\n \t\n"),
	} {
		if got, err := readAllBodies(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestBadBodyIsNamedByLine(t *testing.T) {
	for line, want := range map[string]string{
		chat[:30]:                             "want one JSON object a line",
		chat + chat:                           "want one JSON object a line",
		"[" + chat + "]":                      "want one JSON object a line",
		`{"prompt": "a", "prompt": "b"}`:      "want one JSON object a line: duplicate",
		"{\"prompt\": \"caf\xe9\"}":           "not UTF-8",
		`{"input": "a"}`:                      `want either "messages" or "prompt"`,
		`{"prompt": "a", "messages": [{}]}`:   `want either "messages" or "prompt"`,
		`{"messages": []}`:                    "messages: want a list",
		`{"messages": "hello"}`:               "messages: want a list",
		`{"prompt": 3}`:                       "prompt: want a string",
		`{"body": "text"}`:                    "body: want an object",
		`{"url": "/v1/responses", "body":{}}`: `url: "/v1/responses" cannot be measured`,
		firstLine:                             "this is a trace",
	} {
		if got, err := readAllBodies(chat + "\n\n" + line); len(got) != 1 || err == nil || !strings.HasPrefix(err.Error(), "line 3: "+want) {
			t.Errorf("%s: got %d bodies and %v, want %q", line, len(got), err, want)
		}
	}
}

func FuzzReadBodies(f *testing.F) {
	f.Add(bodies)
	f.Fuzz(func(t *testing.T, text string) {
		all, err := readAllBodies(text)
		if err != nil && !strings.HasPrefix(err.Error(), "line ") {
			t.Errorf("no line in %v", err)
		}
		for _, body := range all {
			if body.JSON[0] != '{' || !json.Valid(body.JSON) {
				t.Errorf("%q is no object", body.JSON)
			}
		}
	})
}
