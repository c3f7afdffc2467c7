package openai

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const (
	formType = "multipart/form-data; boundary=B"
	formEnd  = "--B--\r\n"
)

func field(name, value string) string {
	return "--B\r\nContent-Disposition: form-data; name=" + name + "\r\n\r\n" + value + "\r\n"
}

func parseForm(contentType, body string) (*View, string) {
	v := new(View)
	if err := v.Parse(routes["/v1/audio/transcriptions"], []byte(contentType), []byte(body)); err != nil {
		return v, err.Code
	}
	return v, ""
}

var forms = []struct{ name, body, code string }{
	{"preamble", "hello\r\n" + field("rid", "1") + field(`"model"`, "m") + field("vllm_xargs", "{}") + formEnd, ""},
	{"padding", "--B \t" + field("model", "")[3:] + "--B--", ""},
	{"odd file name", field(`"file"; filename="a"b.wav"`, "\x00\r\n-") + formEnd, ""},
	{"encoded file name", field(`file; filename*=UTF-8''a`, "") + formEnd, ""},
	{"two models", field("model", "a") + field("model", "b") + formEnd, "duplicate_key"},
	{"no boundary", "x", "invalid_form"},
	{"cut short", field("a", "b"), "invalid_form"},
	{"boundary within a line", "x" + field("model", "a") + formEnd, "invalid_form"},
	{"longer boundary", field("a", "b") + "--Bx" + field("model", "a")[3:] + formEnd, "invalid_form"},
	{"part after the end", field("a", "b") + "--B--x\r\n" + field("rid", "1") + formEnd, "invalid_form"},
	{"header behind a bare LF", "--B\r\nA: b\nContent-Disposition: form-data; name=rid" + field("a", "1")[3:] + formEnd, "invalid_form"},
	{"folded header", field("a\r\n ; name=rid", "1") + formEnd, "invalid_form"},
	{"two spellings of the name", field("rid; name*=UTF-8''a", "1") + formEnd, "invalid_form"},
}

func TestFormsThatParsersCouldReadDifferentlyAreRefused(t *testing.T) {
	for _, c := range forms {
		if _, code := parseForm(formType, c.body); code != c.code {
			t.Errorf("%s: got %q, want %q", c.name, code, c.code)
		}
	}
	if _, code := parseForm(formType, strings.Repeat(field("a", ""), maxParts+1)+formEnd); code != "invalid_form" {
		t.Errorf("too many parts: got %q", code)
	}
}

func TestContentTypeMustFitTheRoute(t *testing.T) {
	for _, contentType := range []string{"application/json", "multipart/form-data", formType + "; boundary*=UTF-8''C"} {
		if _, code := parseForm(contentType, formEnd); code != "unsupported_media_type" {
			t.Errorf("%s: got %q", contentType, code)
		}
	}
	if new(View).Parse(routes["/score"], []byte("Multipart/Form-Data"), []byte("{}")) == nil {
		t.Error("a form is accepted on a JSON route")
	}
}

// readForm returns the names and values that mime/multipart finds, and whether it understood every part.
func readForm(body []byte) (list []pair, understood bool) {
	for reader := multipart.NewReader(bytes.NewReader(body), "B"); ; {
		part, err := reader.NextRawPart()
		if err != nil {
			// It is stricter than we are on control bytes and long lines, but only up to the last part.
			return list, !strings.Contains(err.Error(), "MIME") && !strings.Contains(err.Error(), "buffer full")
		}
		_, params, err := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if err != nil {
			return nil, false
		}
		value, _ := io.ReadAll(part)
		list = append(list, pair{params["name"], string(value)})
	}
}

func FuzzFormAgreesWithMimeMultipart(f *testing.F) {
	for _, c := range forms {
		f.Add(c.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		// Any bytes that hold no delimiter are a valid file.
		if !strings.Contains("\r\n"+body, "\r\n--B") {
			if _, code := parseForm(formType, field("file", body)+formEnd); code != "" {
				t.Fatalf("refused as a file: %s", code)
			}
		}
		v, code := parseForm(formType, body)
		all, understood := readForm([]byte(body))
		if code != "" || !understood {
			return
		}
		want := slices.DeleteFunc(slices.Clone(all), func(p pair) bool {
			return p.key == "vllm_xargs" || p.key != "request_id" && slices.Contains(reserved, p.key)
		})
		if v.Dropped != len(all)-len(want) || v.Dropped == 0 && string(v.Body) != body {
			t.Fatalf("%d dropped, leaving %q; want %v", v.Dropped, v.Body, want)
		}
		model := ""
		if i := slices.IndexFunc(want, func(p pair) bool { return p.key == "model" }); i >= 0 {
			model, want[i].value = want[i].value.(string), "renamed"
		}
		got, _ := readForm(bytes.Join(v.AppendWithModel(nil, "renamed"), nil))
		if string(v.Model) != model || len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, model %q; want %v, %q", got, v.Model, want, model)
		}
	})
}
