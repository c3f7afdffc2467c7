package config

import (
	"fmt"
	"testing"
)

func TestBackendURLs(t *testing.T) {
	for spec, want := range map[string][2]string{
		"http://gpu1:8000":              {"http://gpu1:8000", "gpu1:8000"},
		"http://gpu1:8000/":             {"http://gpu1:8000", "gpu1:8000"},
		"http://gpu1:8000/v1":           {"http://gpu1:8000", "gpu1:8000"},
		"http://gpu1:8000/team/v1/":     {"http://gpu1:8000/team", "gpu1:8000/team"},
		"http://gpu1:8000/v1/a%2Fb/kv1": {"http://gpu1:8000/v1/a%2Fb/kv1", "gpu1:8000/v1/a%2Fb/kv1"},
		"gpu1:8000/v1":                  {"http://gpu1:8000", "gpu1:8000"},
		"gpu1":                          {"http://gpu1:80", "gpu1:80"},
		"HTTPS://GPU1":                  {"https://gpu1:443", "gpu1:443"},
		"[fd00::1]:8000":                {"http://[fd00::1]:8000", "[fd00::1]:8000"},
		"https://[::1]/v1":              {"https://[::1]:443", "[::1]:443"},
	} {
		b, err := ParseBackend(spec)
		if got := [2]string{b.URL(), b.Name}; err != nil || got != want || b.Weight != 1 {
			t.Errorf("ParseBackend(%q) = %+v, %v; want %q", spec, b, err, want)
		}
	}
}

func TestBackendOptions(t *testing.T) {
	b, err := ParseBackend(" a:1 , Name = Big ,engine=llama.cpp,weight=2.5,")
	equal(t, err, nil)
	equal(t, b, Backend{Name: "Big", Scheme: "http", Host: "a:1", Engine: "llamacpp", Weight: 2.5})
}

var badBackends = map[string]string{
	"":                          "not a URL",
	"http://":                   "not a URL",
	"http:/a":                   "not a URL",
	"fd00::1:8000:":             "not a URL",
	"fd00::1":                   "not a URL",
	"a:1 b:2":                   "not a URL",
	"htp://a:1":                 `did you mean "http"?`,
	"a:0":                       "between 1 and 65535",
	"a:65536":                   "between 1 and 65535",
	"a:1/x/../y":                "dot segment",
	"a:1/v1/chat/completions":   "leave out /v1/chat/completions",
	"http://me:hunter2@a:1":     "cannot hold a user",
	"http://me:hunter2,x@a:1":   "cannot hold a user",
	"http://me:1,hunter2=x@a:1": "cannot hold a user",
	"a:1?key=hunter2":           "cannot hold a user",
	"a:1#hunter2":               "cannot hold a user",
	"a:1,b:2":                   "give each backend separately",
	"a:1,wieght=2":              `did you mean "weight"?`,
	"a:1,weight=1,Weight=2":     "weight is given twice",
	"a:1,weight=0":              "not a number between",
	"a:1,weight=NaN":            "not a number between",
	"a:1,engine=vlm":            `did you mean "vllm"?`,
	"a:1,name=":                 "printable ASCII",
	"a:1,name=a\r\nb":           "printable ASCII",
}

func TestBadBackends(t *testing.T) {
	for spec, want := range badBackends {
		t.Run(spec, func(t *testing.T) {
			_, err := ParseBackend(spec)
			wantError(t, err, want)
		})
	}
}

func FuzzParseBackend(f *testing.F) {
	f.Add("https://[::1]/team/v1/,name=a,engine=vllm,weight=0.5")
	f.Add("gpu1")
	for spec := range badBackends {
		f.Add(spec)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		b, err := ParseBackend(spec)
		if err != nil {
			return
		}
		if !isToken(b.Name) || !isToken(b.URL()) {
			t.Fatalf("%+v is unsafe in a request", b)
		}
		again, err := ParseBackend(fmt.Sprintf("%s,name=%s,weight=%g", b.URL(), b.Name, b.Weight))
		again.Engine = b.Engine
		equal(t, err, nil)
		equal(t, again, b)
	})
}
