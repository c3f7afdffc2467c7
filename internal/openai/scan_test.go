package openai

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// reserved is spelled out again so that a name lost from the product's list fails a test.
var reserved = strings.Fields(`kv_transfer_params ec_transfer_params kv_cache_report_mode bootstrap_host
	bootstrap_port bootstrap_room bootstrap_pair_key routed_dp_rank disagg_prefill_dp_rank data_parallel_rank
	rid encoder_urls encoder_handoff http_worker_ipc kv_hints lora_id disaggregated_params lora_request request_id`)

func parse(body string) (*View, string) {
	v := new(View)
	if err := v.Parse(routes["/v1/responses"], nil, []byte(body)); err != nil {
		return v, err.Code
	}
	return v, ""
}

func nested(depth int) string {
	return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

var verdicts = map[string]string{
	` { } `: "", `{"a":[1,-0.5e+3,true,null,{"b":"\\"}],"model":"\u006d"}`: "", "\xef\xbb\xbf{}": "",
	`{"a":[NaN,Infinity,-Infinity]}`: "", "{\"a\":\"\\q\n\xff\"}": "", `{"a":1,"a":{"n":1,"n":2}}`: "",
	`{"rid":1}`: "", `{"rid":1 , "r\u0069d":[2],"a":3,"rid":{},"b":{"rid":4},"request_id":5}`: "",
	`{"vllm_xargs":{"rid":1,"a":{"rid":2},"rid":3},"b":{"rid":4},"vllm_xarg\u0073":[{"rid":5}]}`:                             "",
	`{"kv_transfer_params":{"remote_a":1,"lmcache.a":"b","c":"d"},"kv_transfer_params":{},"chat_template_kwargs":{"rid":1}}`: "",

	``: "invalid_json", `[]`: "invalid_json", `{`: "invalid_json", `{}{}`: "invalid_json", `{"a":1,}`: "invalid_json",
	`{"a":01}`: "invalid_json", `{"a":1.}`: "invalid_json", `{"a":[1}}`: "invalid_json", `{"a":"\"}`: "invalid_json",
	`{"a" 1}`: "invalid_json", `{"rid":[,]}`: "invalid_json",

	nested(MaxDepth): "", nested(MaxDepth + 1): "json_too_deep",
	`{"model":"a","m\u006fdel":"b"}`: "duplicate_key", `{"stream":null,"stream":true}`: "duplicate_key",
	`{"model":1}`: "invalid_type", `{"previous_response_id":[]}`: "invalid_type",
}

func TestScannerNamesTheCause(t *testing.T) {
	for body, want := range verdicts {
		if _, got := parse(body); got != want {
			t.Errorf("%.60q: got %q, want %q", body, got, want)
		}
	}
}

// At these sizes, recursion overflows the stack and quadratic work outlasts the test's timeout.
func TestScannerSurvivesHugeHostileBodies(t *testing.T) {
	for _, c := range []struct {
		start, unit, end, want string
		size                   int
	}{
		{``, `[`, ``, "invalid_json", 16 << 20},
		{`{"a":`, `[`, ``, "json_too_deep", 16 << 20},
		{`{"a":"`, `\"`, `"}`, "", 4 << 20},
		{`{"a":"`, `\\`, `"}`, "", 4 << 20},
		{`{"images":[`, `"a",`, `0]}`, "", 4 << 20},
		{`{`, `"rid":0,`, `"a":0}`, "", 4 << 20},
	} {
		if _, got := parse(c.start + strings.Repeat(c.unit, c.size/len(c.unit)) + c.end); got != c.want {
			t.Errorf("%s%s...: got %q, want %q", c.start, c.unit, got, c.want)
		}
	}
}

func TestAKeyIsUnescapedOnceHoweverManyMembersItHolds(t *testing.T) {
	body := `{"` + strings.Repeat(`\u0061`, 60) + `":{` + strings.Repeat(`"":0,`, 1000) + `"":0}}`
	if n := testing.AllocsPerRun(1, func() { parse(body) }); n > 20 {
		t.Errorf("%v allocations", n)
	}
}

// blankStrings makes valid what the scanner leaves to the engine: strings' contents and Python's floats.
func blankStrings(body []byte) []byte {
	var out []byte
	inString := false
	for i := 0; i < len(body); i++ {
		switch c := body[i]; {
		case c == '"':
			inString, out = !inString, append(out, c)
		case !inString:
			out = append(out, c)
		case c == '\\':
			i++
		}
	}
	return []byte(strings.NewReplacer("NaN", "null", "-Infinity", "null", "Infinity", "null").Replace(string(out)))
}

type pair struct {
	key   string
	value any
}

// pairs decodes a valid object, keeping order and duplicates. With strip it leaves out reserved keys and counts them.
func pairs(object []byte, top, strip bool) (list []pair, stripped int) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	for _, _ = decoder.Token(); decoder.More(); {
		token, _ := decoder.Token()
		key := token.(string)
		var raw json.RawMessage
		_ = decoder.Decode(&raw)
		switch {
		case top && key == "kv_transfer_params" && raw[0] == '{':
			inner, _ := pairs(raw, false, false)
			all := len(inner)
			inner = slices.DeleteFunc(inner, func(p pair) bool { return strip && !isCacheOption([]byte(p.key), p.value.(string)[0]) })
			if strip && len(inner) == 0 {
				stripped++
			} else {
				list, stripped = append(list, pair{key, inner}), stripped+all-len(inner)
			}
		case strip && slices.Contains(reserved, key):
			stripped++
		case top && key == "vllm_xargs" && raw[0] == '{':
			inner, n := pairs(raw, false, strip)
			list, stripped = append(list, pair{key, inner}), stripped+n
		default:
			list = append(list, pair{key, string(raw)})
		}
	}
	return list, stripped
}

func FuzzScannerAgreesWithEncodingJSON(f *testing.F) {
	for body := range verdicts {
		f.Add(body)
	}
	for _, key := range reserved {
		f.Add(`{"model":"m","` + key + `":{"a":1},"vllm_xargs":{"` + key + `":1}}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, code := parse(text)
		body := bytes.TrimPrefix([]byte(text), byteOrderMark)
		blank := blankStrings(body)
		valid := json.Valid(blank) && bytes.TrimSpace(blank)[0] == '{'
		if code == "" && !valid || code == "invalid_json" && valid ||
			code == "json_too_deep" && bytes.Count(blank, []byte("["))+bytes.Count(blank, []byte("{")) <= MaxDepth {
			t.Fatalf("verdict %q, but valid is %v", code, valid)
		}
		if code == "" && v.Dropped == 0 && !bytes.Equal(v.Body, body) {
			t.Fatalf("changed to %q", v.Body)
		}
		if !valid || !json.Valid(body) || code == "json_too_deep" || code == "invalid_type" {
			return
		}
		want, stripped := pairs(body, true, true)
		seen, duplicated, model := map[string]bool{}, false, ""
		for _, p := range want {
			duplicated, seen[p.key] = duplicated || seen[p.key] && routingKeys[p.key] != 0, true
			if p.key == "model" {
				_ = json.Unmarshal([]byte(p.value.(string)), &model)
			}
		}
		if duplicated != (code == "duplicate_key") {
			t.Fatalf("verdict %q, but duplicated is %v", code, duplicated)
		}
		if duplicated {
			return
		}
		if !json.Valid(v.Body) {
			t.Fatalf("no longer valid: %q", v.Body)
		}
		// Converting to runes replaces invalid UTF-8 as encoding/json does.
		got, _ := pairs(v.Body, true, false)
		if !reflect.DeepEqual(got, want) || v.Dropped != stripped || string(bytes.Runes(v.Model)) != model {
			t.Fatalf("got %q, %d dropped, model %q; want %v, %d, %q", v.Body, v.Dropped, v.Model, want, stripped, model)
		}
	})
}
