package openai

import (
	"fmt"
	"strings"
	"testing"
)

func inPart(part string) string { return `{"messages":[{"role":"user","content":[` + part + `]}]}` }

func TestMediaIsFoundWhereverAnEngineTakesIt(t *testing.T) {
	for _, body := range []string{
		inPart(`{"type":"image_url","image_url":{"detail":"low","url":U}}`), inPart(`{"image_url":U}`), inPart(`{"audio_url":{"url":U},"uuid":"a"}`),
		inPart(`{"video_url":{"url":U}}`), inPart(`{"input_audio":{"data":U}}`), inPart(`{"input_video":{"url":U}}`), inPart(`{"video_url":{"data":U}}`),
		inPart(`{"im\u0061ge_url":{"\u0075rl":U}}`),
		inPart(`{"image_url":{"url":"data:,","url":U,"url":"data:,"}}`), inPart(`{"image_url":U,"image_url":null}`),
		inPart(`{"type":"image","source":{"type":"url","url":U}}`), inPart(`{"type":"tool_result","content":[{"source":{"url":U}}]}`),
		inPart(`{"type":"document","source":{"content":[{"source":{"url":U}}]}}`),
		`{"input":[{"type":"function_call_output","output":[{"image_url":U}]}]}`, `{"input":[{"content":[{"file_url":U}]}]}`,
		`{"input":[{"video":U}]}`, `{"input":[[{"content":[{"image_url":U}]}]]}`, `{"inputs":[{"content":[{"image_url":{"url":U}}]}]}`,
		`{"messages":[[{"content":[{"image_url":U}]}]]}`, `{"messages":[{"images":[U]}]}`,
		`{"query":[{"image_url":U}]}`, `{"documents":["a",{"content":[{"image_url":U}]}]}`, `{"data_2":{"content":[{"image_url":U}]}}`,
		`{"image_data":U}`, `{"video_data":[[{"url":U}]]}`, `{"audio_data":["",U]}`, `{"images":[U]}`, `{"videos":[U]}`, `{"audio":[U]}`,
	} {
		for _, url := range []string{`"http://a/"`, `"file:///a"`, `"htt\u0070://a/"`} {
			v, code := parse(strings.Replace(body, "U", url, 1))
			if got := fmt.Sprintf("%s", v.Media); code != "" || got != "["+url+"]" {
				t.Errorf("%s: found %s %s, want %s", body, got, code, url)
			}
		}
	}
}

func TestTheSameWordsElsewhereAreNotMedia(t *testing.T) {
	for _, body := range []string{
		inPart(`{"type":"text","text":U}`), inPart(`U`), `{"input":[U]}`, `{"documents":[{"title":U,"source":U,"url":U}]}`,
		inPart(`{"type":"tool_use","input":{"image":U,"image_url":{"url":U},"source":{"url":U},"content":{"video":U}}}`),
		inPart(`{"type":"search_result","source":U}`), inPart(`{"type":"document","source":{"type":"text","data":U}}`),
		inPart(`{"image_url":{"url":"data:,","detail":U},"text":U}`), inPart(`{"image_url":[]},U`),
		`{"messages":[{"tool_calls":[{"function":{"arguments":{"image_url":U}}}]}]}`,
		`{"tools":[{"input_schema":{"properties":{"image_url":{"default":U,"url":U}}}}]}`,
		`{"metadata":{"image_url":U},"audio":{"voice":U},"user":U}`,
	} {
		if v, code := parse(strings.ReplaceAll(body, "U", `"http://localhost/"`)); code != "" || v.Media != nil {
			t.Errorf("%s: found %s %s", body, v.Media, code)
		}
	}
}
