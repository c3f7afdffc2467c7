package pd

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/openai"
)

func (l Leg) joined() []byte { return bytes.Join(l.Body, nil) }

func equal(t *testing.T, got []byte, want string) {
	t.Helper()
	if string(got) != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func decode(t *testing.T, p Protocol, r *Request, reply string) Handoff {
	t.Helper()
	handoff, err := p.Decode(r, []byte(reply))
	if err != nil {
		t.Fatalf("%s: %v", reply, err)
	}
	return handoff
}

func TestWithoutAHandoffTheDecoderGetsThePlainRequest(t *testing.T) {
	r := &Request{API: Chat, Body: []byte(`{"max_tokens":500}`), Key: "k"}
	for _, reply := range []string{
		``, `<html>`, `{}`, `{"choices":[]}`, `{"kv_transfer_params":null}`, `{"kv_transfer_params":{"do_remote_prefill":false}}`,
		`{"kv_transfer_params":{"do_remote_prefill":true`, `{"choices":[{"finish_reason":"length"}]}`,
		`{"choices":[{"finish_reason":"length","disaggregated_params":{"ctx_request_id":null}}]}`,
	} {
		for _, p := range []Protocol{vllm{}, trtllm{}} {
			handoff, err := p.Decode(r, []byte(reply))
			if !errors.Is(err, ErrNoHandoff) || handoff.Header != "" {
				t.Errorf("%T, %s: error %v, header %q", p, reply, err, handoff.Header)
			}
			equal(t, handoff.joined(), `{"max_tokens":500}`)
		}
	}
}

func FuzzLegsAreJSON(f *testing.F) {
	for api := range uint8(4) {
		for _, body := range []string{`{}`, `{"stream_options":{"include_usage":true},"stream":true,"rid":1}`, ` {"prompt":["a",[1]],"seed":NaN} `} {
			for _, reply := range []string{contextReply, earlyReply, `{"kv_transfer_params":{"do_remote_prefill":true}}`} {
				f.Add(api, body, reply)
			}
		}
	}
	route, _ := openai.Match([]byte("/v1/chat/completions"))
	f.Fuzz(func(t *testing.T, api uint8, body, reply string) {
		var view openai.View
		if view.Parse(route, nil, []byte(body)) != nil {
			return
		}
		r := &Request{API: Chat + API(api%4), Body: view.Body, Key: "k", PrefillHost: "p", PrefillRanks: 2}
		sent, answered := string(r.Body), []byte(reply)
		check := func(leg []byte, fromReply bool) {
			if json.Valid(r.Body) && (!fromReply || json.Valid(answered)) && !json.Valid(leg) {
				t.Errorf("not JSON: %s", leg)
			}
		}
		for _, p := range []Protocol{vllm{}, sglang{}, trtllm{}} {
			if p.Check(r.API, r.Body) != nil {
				continue
			}
			check(p.Prefill(r).joined(), false)
			switch handoff, _ := p.Decode(r, answered); {
			case handoff.Answer == nil:
				check(handoff.joined(), !p.Traits().Concurrent)
			case !handoff.Streamed:
				check(handoff.Answer, true)
			default:
				for line := range strings.Lines(strings.TrimSuffix(string(handoff.Answer), "data: [DONE]\n\n")) {
					if line != "\n" {
						check([]byte(strings.TrimPrefix(line, "data: ")), true)
					}
				}
			}
		}
		equal(t, r.Body, sent)
		equal(t, answered, reply)
	})
}
