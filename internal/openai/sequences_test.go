package openai

import (
	"math"
	"testing"
)

func TestSequencesAreChoicesTimesPrompts(t *testing.T) {
	for path, bodies := range map[string]map[string]int{
		"/v1/chat/completions": {
			`{"messages":[{},{}]}`: 1, `{"n":16384}`: 16384, `{"n":2,"best_of":5}`: 5, `{"best_of":9,"best_of":1}`: 9,
			`{"n":3.0}`: 3, `{"n":1e3}`: 1000, `{"n":" 1_6"}`: 16, `{"n_cmpl":4}`: 4, `{"n":1e999}`: math.MaxInt32,
			`{"n":0}`: 1, `{"n":-4}`: 1, `{"n":null}`: 1, `{"n":NaN}`: 1, `{"n":[2]}`: 1, `{"prompt":["a","b"]}`: 1,
		},
		"/v1/completions": {
			`{"prompt":"a"}`: 1, `{"prompt":[]}`: 1, `{"prompt":[1,2,3]}`: 1, `{"stop":["a","b"],"prompt":[[1,2,3]]}`: 1,
			`{"prompt":[ "a","b","c"],"n":4}`: 12, `{"prompt":[[1],[2]],"prompt_embeds":["a"]}`: 3, `{"prompt":"a","prompt_embeds":"b"}`: 2,
			`{"prompt":["a","b"],"n":99999999999999999999}`: math.MaxInt32,
		},
		"/generate": {
			`{"text":["a","b"],"sampling_params":{"n":3}}`: 6, `{"input_ids":[[1],[2]],"sampling_params":[ {"n":4},{"n":4}]}`: 8,
		},
		"/v1/chat/completions/batch": {`{"messages":[[{}],[{},{}]]}`: 2},
		"/v1/embeddings":             {`{"input":["a","b"]}`: 2, `{"input":[1,2]}`: 1},
	} {
		for body, want := range bodies {
			var v View
			if err := v.Parse(routes[path], nil, []byte(body)); err != nil || v.Sequences != want {
				t.Errorf("%s %s: %d sequences, want %d; error %v", path, body, v.Sequences, want, err)
			}
		}
	}
}
