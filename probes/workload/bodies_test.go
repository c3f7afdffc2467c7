package workload

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/warmgate/warmgate/inference"
)

const (
	chat       = `{"messages": [{"role": "user", "content": "caf\u00e9 é \ud83d"}], "seed": 9007199254740993}`
	completion = `{"prompt": [1, 2]}`
	bodies     = chat + "\n" + `{"custom_id": "a", "method": "POST", "url": "/v1/completions", "body": ` + completion + "}\n"
)

func readAllBodies(text string) (all []Body, err error) {
	for body, err := range ReadBodies(strings.NewReader(text), inference.Other) {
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
	want := []Body{{JSON: []byte(chat), API: inference.Chat}, {JSON: []byte(completion), API: inference.Completions}}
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
		chat[:30]:                              "want one JSON object a line",
		chat + chat:                            "want one JSON object a line",
		"[" + chat + "]":                       "want one JSON object a line",
		`{"prompt": "a", "prompt": "b"}`:       "want one JSON object a line: duplicate",
		"{\"prompt\": \"caf\xe9\"}":            "not UTF-8",
		`{"text": "a"}`:                        `want one of "messages"`,
		`{"input": 1}`:                         "input: want a string",
		`{"prompt": "a", "messages": [{}]}`:    `want one of "messages"`,
		`{"messages": []}`:                     "messages: want a list",
		`{"messages": "hello"}`:                "messages: want a list",
		`{"prompt": 3}`:                        "prompt: want a string",
		`{"body": "text"}`:                     "body: want an object",
		`{"url": "/v1/embeddings", "body":{}}`: `url: "/v1/embeddings" cannot be measured`,
		firstLine:                              "this is a trace",
	} {
		if got, err := readAllBodies(chat + "\n\n" + line); len(got) != 1 || err == nil || !strings.HasPrefix(err.Error(), "line 3: "+want) {
			t.Errorf("%s: got %d bodies and %v, want %q", line, len(got), err, want)
		}
	}
}

func TestABodysAPIIsWhatItsLineOrItsUserSays(t *testing.T) {
	for _, c := range []struct {
		line  string
		given inference.API
		want  string
	}{
		{`{"input": "a"}`, inference.Other, "responses"},
		{chat, inference.Messages, "messages"},
		{`{"custom_id": "a", "params": ` + chat + "}", inference.Other, "messages"},
		{`{"url": "/v1/messages", "body": ` + chat + "}", inference.Other, "messages"},
		{`{"url": "/v1/chat/completions", "body": ` + chat + "}", inference.Messages, "of the chat API, and is not rewritten"},
		{chat, inference.Responses, "of the chat API, and is not rewritten"},
	} {
		body, err := Body{}, errors.New("nothing was read")
		for body, err = range ReadBodies(strings.NewReader(c.line), c.given) {
			break
		}
		if err == nil && body.API.String() != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s as %s: got %s, %v", c.line, c.given, body.API, err)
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
