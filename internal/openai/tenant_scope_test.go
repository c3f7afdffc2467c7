package openai

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

var vllmScale = inference.PriorityScale{Step: -1}

// confined returns the body that vLLM would get for a chat, or the code of its refusal.
func confined(namespace, body string) (sent, code string) {
	v, code := parse(body)
	if code != "" {
		return "", code
	}
	v.route = routes["/v1/chat/completions"]
	var s Scope
	if _, err := v.Confine(&s, namespace, false, nil); err != nil {
		return "", err.Code
	}
	parts := [][]byte{v.Body}
	if _, members := s.For(inference.VLLM, vllmScale); members != "" {
		parts = AppendMember(parts, members)
	}
	return string(bytes.Join(parts, nil)), ""
}

func saltOf(namespace, body string) string {
	sent, _ := confined(namespace, body)
	return string(Member([]byte(sent), "cache_salt"))
}

// Routers of different releases share engines, and engines keep blocks on disk. The values are from sha256sum.
func TestSaltsNeverChange(t *testing.T) {
	for body, want := range map[string]string{`{}`: `"efd1c6ed93451aba566ff57ba1060c89"`, `{"cache_salt":"x"}`: `"e987427636ceb8393b08733e240d5863"`} {
		if got := saltOf("tenant:a", body); got != want {
			t.Errorf("%s has the salt %s, want %s", body, got, want)
		}
	}
}

func TestOnlyTheSameNamespaceAndClientSaltGiveTheSameSalt(t *testing.T) {
	seen := map[string]string{}
	for _, namespace := range []string{"tenant:a", "group:a", `tenant:asalt"`, "tenant:b"} {
		for _, alike := range [][]string{
			{`{}`, `{"cache_salt":null}`, `{"cache_salt":""}`, `{"vllm_xargs":{"cache_salt":"x"}}`},
			{`{"cache_salt":"x"}`, `{"n":1, "cache\u005fsalt" : "\u0078" ,"seed":1}`},
			{`{"cache_salt":"1"}`},
			{`{"cache_salt":1}`},
			{`{"cache_salt":["x"]}`, `{"cache_salt":[ "x" ]}`},
			{`{"cache_salt":"\ud800"}`},
			{`{"cache_salt":"` + strings.Repeat("long", 1000) + `"}`},
			{`{"cache_salt":` + saltOf("tenant:a", `{}`) + `}`},
		} {
			salt := saltOf(namespace, alike[0])
			if other, taken := seen[salt]; taken || len(salt) != len(`""`)+2*digestBytes {
				t.Errorf("%s in %s has the salt %s, as has %q", alike[0], namespace, salt, other)
			}
			seen[salt] = namespace + alike[0]
			for _, body := range alike {
				if got := saltOf(namespace, body); got != salt {
					t.Errorf("%s has the salt %s, and %s has %s", body, got, alike[0], salt)
				}
			}
		}
	}
}

func TestASaltCopiesNoBody(t *testing.T) {
	body := []byte(`{"cache_salt":"x","priority":1,"session_id":"s","messages":[{"content":"Hello"}]}`)
	var v View
	var s Scope
	if err := v.Parse(routes["/v1/chat/completions"], nil, body); err != nil {
		t.Fatal(err)
	}
	if _, err := v.Confine(&s, "tenant:a", false, nil); err != nil || &v.Body[0] != &body[0] {
		t.Errorf("the body was copied, or refused with %v", err)
	}
}

func TestMediaIDsAreTheTenantsOwn(t *testing.T) {
	for _, shape := range []string{
		`{"messages":[{"content":[{"type":"image_url","image_url":null,"uuid":%s}]}],"model":"m"}`,
		`{"messages":[[{"content":[{"\u0075uid":%s,"audio_url":"data:"}]}]]}`,
		`{"input":[{"type":"function_call_output","output":[{"uuid":%s}]}]}`,
		`{"documents":{"content":[{"video_url":"data:","uuid":%s}]}}`,
		`{"session_id":%s}`,
	} {
		seen := map[string]bool{}
		for _, namespace := range []string{"tenant:a", "tenant:b"} {
			for _, id := range []string{`"my cat"`, `-7.5`, `{"uuid":"my cat"}`} {
				sent, _ := confined(namespace, fmt.Sprintf(shape, id))
				again, _ := confined(namespace, fmt.Sprintf(shape, id))
				unsalted := string(Spliced([]byte(sent), Remove("cache_salt")))
				if !json.Valid([]byte(sent)) || strings.Contains(sent, id) || sent != again || seen[unsalted] {
					t.Errorf("%s in %s became %s", id, namespace, sent)
				}
				seen[unsalted] = true
			}
		}
	}
}

func TestWhatIsKeptAndWhatIsTaken(t *testing.T) {
	const kept = `{"documents":[{"uuid":"d"}],"tools":[{"uuid":"t","priority":-1}],"cache_prompt":false,"messages":[{"content":[{"uuid":null}]}]}`
	for body, want := range map[string]string{
		kept: kept,
		`{"id_slot":1,"cache_prompt":true,"mm_hashes":["a"],"n":1,"mm_content_hashes":["b"],"session_params":{}}`: `{"n":1}`,
		`{"messages":[{"content":[{"image_url":{"content_hash":"sha256:0"}}]}]}`:                                  `{"messages":[{"content":[{"image_url":{"content_hash":null}}]}]}`,
		`{"session_params":{"id":"s"}}`:                                           "session_not_allowed",
		`{"content":[` + strings.Repeat(`{"uuid":1},`, MaxMedia) + `{"uuid":1}]}`: "media_not_allowed",
	} {
		got, code := confined("tenant:a", body)
		if code == "" {
			code = strings.ReplaceAll(string(Spliced([]byte(got), Remove("cache_salt"))), " ", "")
		}
		if code != want {
			t.Errorf("%.100s became %.100s, want %s", body, code, want)
		}
		if got, _ := confined("", body); got != body {
			t.Errorf("with one cache for all, %.100s became %.100s", body, got)
		}
	}
}

func TestAPriorityIsOnlyEverLowered(t *testing.T) {
	sglang, reversed := inference.PriorityScale{Step: 1, UnsetGoesLast: true}, inference.PriorityScale{Step: -1, Default: 10}
	trtllm := inference.PriorityScale{Step: 0.5, Default: 0.5}
	for _, c := range []struct {
		scale               inference.PriorityScale
		asked, normal, high string
	}{
		{vllmScale, `5`, "5", "5"},
		{vllmScale, `0`, "0", "0"},
		{vllmScale, `-5`, "", "-1"},
		{vllmScale, `" -1_0 "`, "", "-1"},
		{vllmScale, `"\u002d5"`, "", "-1"},
		{vllmScale, `2.0e1`, "20", "20"},
		{vllmScale, `9223372036854775807`, "9007199254740992", "9007199254740992"},
		{vllmScale, `5,"priorit\u0079":-5`, "", "-1"},
		{vllmScale, `-5,"priority":5`, "5", "5"},
		{vllmScale, `NaN`, "", ""},
		{vllmScale, `[-1]`, "", ""},
		{sglang, `true`, "", ""},
		{sglang, `-5`, "", "-5"},
		{sglang, `5`, "", "1"},
		{reversed, `5`, "", "9"},
		{reversed, `12`, "12", "12"},
		{trtllm, `0.9`, "", "0.9"},
		{trtllm, `0.25`, "0.25", "0.25"},
		{inference.PriorityScale{}, `5`, "", ""},
	} {
		for mayRaise, want := range map[bool]string{false: c.normal, true: c.high} {
			v, _ := parse(`{"priority":` + c.asked + `}`)
			var s Scope
			_, _ = v.Confine(&s, "", mayRaise, nil)
			_, members := s.For(inference.VLLM, c.scale)
			if got := strings.TrimPrefix(members, `"priority":`); got != want || bytes.Contains(v.Body, []byte("priorit")) {
				t.Errorf("%+v, may raise %t: %s became %q beside %s, want %q", c.scale, mayRaise, c.asked, got, v.Body, want)
			}
		}
	}
}

func FuzzConfinedBodiesKeepTheirTenant(f *testing.F) {
	f.Add(`{"cache_salt":"x","priority":-1,"priority":"3","model":"m","session_id":1}`)
	f.Add(`{"messages":[{"content":[{"uuid":"a","image_url":{"content_hash":[1,2]}}]}],"id_slot":1}`)
	f.Fuzz(func(t *testing.T, body string) {
		sent, code := confined("tenant:a", body)
		if code != "" || !json.Valid([]byte(body)) {
			return
		}
		var fields map[string]json.RawMessage
		if err := json.Unmarshal([]byte(sent), &fields); err != nil {
			t.Fatalf("%s: %v", sent, err)
		}
		if salt := string(fields["cache_salt"]); len(salt) != len(`""`)+2*digestBytes || salt == saltOf("tenant:b", body) {
			t.Fatalf("the salt of %s is not the tenant's", sent)
		}
		if priority := fields["priority"]; readPriority(priority).value < 0 {
			t.Fatalf("%s has a raised priority", sent)
		}
	})
}

func BenchmarkConfine(b *testing.B) {
	message := `{"role":"user","content":[{"type":"text","text":"` + strings.Repeat("word ", 800) + `"}]}`
	for name, c := range map[string]struct{ namespace, own string }{
		"one tenant": {}, "salted": {"tenant:a", ""}, "with its own salt": {"tenant:a", `"cache_salt":"x",`},
	} {
		head := `{` + c.own + `"messages":[`
		body := []byte(head + strings.Repeat(message+",", 99) + message + `]}`)
		b.Run(name, func(b *testing.B) {
			var v View
			var s Scope
			for b.Loop() {
				copy(body, head)
				_ = v.Parse(routes["/v1/chat/completions"], nil, body)
				if c.namespace != "" {
					_, _ = v.Confine(&s, c.namespace, false, nil)
				}
				s.For(inference.VLLM, vllmScale)
			}
		})
	}
}
