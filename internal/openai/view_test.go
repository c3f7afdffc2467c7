package openai

import (
	"bytes"
	"testing"
)

func TestOnlyResponsesHaveAPreviousOrAReservedID(t *testing.T) {
	for path, previous := range map[string]string{"/v1/responses": "r", "/v1/completions": ""} {
		var v View
		err := v.Parse(routes[path], nil, []byte(`{"previous_response_id":"r","request_id":"x","store":false}`))
		if err != nil || string(v.PreviousResponse) != previous || v.Dropped != len(previous) || !v.Unstored {
			t.Errorf("%s: %+v, %v", path, v, err)
		}
	}
}

func TestAppendWithModelChangesOnlyTheModel(t *testing.T) {
	for body, want := range map[string]string{
		`{"a":1, "model" : "\u006d" }`: `{"a":1, "model" : "x\"y" }`, `{"a":1}`: `{"a":1}`, `{"model":null}`: `{"model":null}`,
	} {
		v, _ := parse(body)
		if got := bytes.Join(v.AppendWithModel(nil, `x"y`), nil); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestParseDoesNotAllocate(t *testing.T) {
	v, body := new(View), []byte(`{"model":"m","messages":[{"role":"user","content":"a\n"},`+
		`{"content":[{"image_url":{"url":"data:image\/png;base64,AA"}},{"input_audio":{"data":"\/\/uQ"}}]}],"n":1,"best_of":null,"stream":true}`)
	if n := testing.AllocsPerRun(100, func() { _ = v.Parse(routes["/v1/chat/completions"], nil, body) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestOnlyALimitThatTheAPIHasCounts(t *testing.T) {
	for path, want := range map[string][2]int{"/v1/chat/completions": {2, 9}, "/v1/completions": {1, 9}, "/v1/messages": {1, 1}, "/v1/responses": {3, 1}} {
		var v View
		route, _ := Match([]byte(path))
		err := v.Parse(route, nil, []byte(`{"max_tokens":1,"max_completion_tokens":2,"max_output_tokens":3,"n":9}`))
		if got := [2]int{v.MaxTokens, v.Sequences}; err != nil || got != want {
			t.Errorf("%s: limit and sequences %v, want %v; error %v", path, got, want, err)
		}
	}
}
