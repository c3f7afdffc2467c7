package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/human"
)

const cleanYAML = `
listen: ":9000"
max-body: 64MB
routing: rr
route-headers: true
backend:
  - http://a:1,name=x,weight=2
alias:
  "1.10": "007"
`

func TestYAMLAsPeopleWriteIt(t *testing.T) {
	want := launch{yaml: cleanYAML}.load(t)
	equal(t, want.Aliases, map[string]string{"1.10": "007"})
	for _, yaml := range []string{
		"listen: :9000\nmax_body: 64 MB\nRouting: RR\nrouteHeaders: yes\nbackend: a:1,name=x,weight=2\nalias: 1.10=007",
		"%YAML 1.2\n---\n# note\nlisten: ':9000' # note\nMax-Body: 64000000\nrouting: >\n  rr\nroute-headers: on\n" +
			"backend:\n- Name: x\n  URL: a:1\n  weight: 2\nalias:\n  1.10: 007\n---\n",
		`{"listen":":9000","max-body":6.4e7,"routing":"rr","route-headers":true,` +
			`"backend":{"url":"a:1","name":"x","weight":2},"alias":["1.10=007"]}`,
	} {
		equal(t, launch{yaml: yaml}.load(t), want)
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	got := launch{yaml: `
x-big: &big {engine: vllm, weight: 2}
backend:
  - {url: a:1, <<: *big}
  - {url: b:1, <<: *big, weight: 3}
queue-timeout: &wait 7s
send-timeout: *wait
`}.load(t)
	want := launch{yaml: "backend:\n- a:1,engine=vllm,weight=2\n- b:1,engine=vllm,weight=3\nqueue-timeout: 7s\nsend-timeout: 7s"}.load(t)
	equal(t, got, want)
}

func TestAliasesCannotExpandWithoutBound(t *testing.T) {
	var yaml strings.Builder
	yaml.WriteString("x-0: &a0 [a:1]\n")
	for i := range 60 {
		fmt.Fprintf(&yaml, "x-%[2]d: &a%[2]d [*a%[1]d, *a%[1]d]\n", i, i+1)
	}
	launch{yaml: yaml.String()}.refused(t, "with its aliases written out, the file is larger than 8 MiB")
}

func TestATokenizerFolderInAMapIsRelativeToTheFile(t *testing.T) {
	c := launch{args: "--config etc/c.yaml", files: map[string]string{"etc/c.yaml": "backend: []\ntokenizer: {m: ./small}"}}.load(t)
	small, err := filepath.Abs("etc/small")
	equal(t, err, nil)
	equal(t, c.Tokenizers, map[string]string{"m": small})
}

func TestOnlyAnExplicitEmptyListStartsWithNoBackends(t *testing.T) {
	equal(t, launch{yaml: "backend: []\nalias: {}"}.load(t).Backends, nil)
	launch{yaml: "backend:\n  # - a:1\nalias:\n"}.refused(t, "no backends")
	launch{yaml: "# nothing yet"}.refused(t, "no backends")
}

func TestPathsAreRelativeToTheFile(t *testing.T) {
	files := map[string]string{
		"etc/c.yaml": "backend: []\napi-keys-file: keys\nbackend-ca: ../ca\naccess-log: log",
		"etc/keys":   "k", "ca": "", "token": "t",
	}
	c := launch{args: "--config etc/c.yaml --admin-token-file token", files: files}.load(t)
	equal(t, c.Files, []string{"etc/c.yaml", "ca", "etc/keys", "token"})
	equal(t, c.AccessLog, "etc/log")

	for _, path := range []string{"-", "/var/log/warmgate", ""} {
		files["etc/c.yaml"] = "backend: []\naccess-log: '" + path + "'"
		equal(t, launch{args: "--config etc/c.yaml", files: files}.load(t).AccessLog, path)
	}
}

var badYAML = map[string]string{
	"\nmax-bdoy: 1":                                            `c.yaml:2: unknown key "max-bdoy"; did you mean "max-body"?`,
	"backends: [a:1]":                                          `did you mean "backend"?`,
	"max-body: 1\n\nMax_Body: 2":                               "c.yaml:3: max-body is already set on line 1",
	"retries: 1\nretries: 1":                                   "c.yaml:2: retries is already set on line 1",
	"# note\nrouting: least-lod":                               `c.yaml:2: routing: unknown value "least-lod"`,
	"\nqueue-timeout: 30":                                      `c.yaml:2: queue-timeout: "30" has no unit; write 30s`,
	"api-keys-file:\nretries: 1":                               "c.yaml:1: api-keys-file: a value is missing",
	"retries: [1]":                                             "c.yaml:1: retries: expected a single value",
	"backend-key: hunter2":                                     "set WARMGATE_BACKEND_KEY, or name a file with backend-key-file",
	"ann:hunter2":                                              `c.yaml:1: expected lines of "key: value"`,
	"retries: 1\n---\nretries: 2":                              "c.yaml:3: a second YAML document",
	"alias:\n  a: caf\xe9":                                     "c.yaml:2: the value is not UTF-8",
	"alias:\n  a: b\n  a: c":                                   `c.yaml:3: alias: "a" is given twice`,
	"alias:\n  a=b: c":                                         "c.yaml:2: alias: the name",
	"backend:\n- a:1\n- http://a:1/v1":                         "c.yaml:3: backend: http://a:1 is listed twice",
	"backend:\n- a:1\n- b:1,name=a:1":                          `c.yaml:3: backend: http://a:1 and http://b:1 are both named "a:1"`,
	"backend:\n- url: a:1\n  wieght: 2":                        `c.yaml:3: backend: unknown key "wieght"`,
	"backend:\n- url: a:1\n  engine: vlm":                      `c.yaml:3: backend: unknown engine "vlm"`,
	"backend:\n- url: a:1\n  weight: 1,5":                      "c.yaml:3: backend: weight cannot hold a comma",
	"backend:\n  url: a:1\n  url: b:1":                         "c.yaml:3: backend: url is given twice",
	"backend:\n- name: x":                                      "c.yaml:2: backend: this backend has no url",
	"backend:\n- url: http://u:hunter2@a":                      "c.yaml:2: backend: a backend URL cannot hold a user",
	"backend: http://u:hunter2@a\nlisten: '":                   "c.yaml:2: invalid YAML",
	"backend:\n\t- a:1":                                        "indent with spaces",
	"listen: [::1]:8080":                                       "in quotes",
	"backend:\n- [::1]:8080":                                   "in quotes",
	"access-log: -\nretries: 1":                                "in quotes",
	"\nretries: *few":                                          `c.yaml:2: no anchor named "few"`,
	"x-a: &a {wieght: 2}\nbackend:\n- {url: a, <<: *a}":        `c.yaml:1: backend: unknown key "wieght"`,
	"x-a: &a {name: a, name: b}\nbackend:\n- {url: a, <<: *a}": `c.yaml:1: "name" is already set on line 1`,
	"retries: !!int 1":                                         "c.yaml:1: YAML's !tags",
}

func TestBadYAML(t *testing.T) {
	for yaml, want := range badYAML {
		t.Run(yaml, func(t *testing.T) { launch{yaml: yaml}.refused(t, want) })
	}
}

func TestYAMLIsBounded(t *testing.T) {
	for _, opener := range []string{"[", "{a: ", "- ", "a: "} {
		launch{yaml: strings.Repeat(opener, 5000) + "x"}.refused(t, "c.yaml:1: nested too deeply")
	}
	launch{yaml: strings.Repeat("k", 5000) + ": v"}.refused(t, "c.yaml:1: a key is longer")
	launch{yaml: strings.Repeat("a: b\n", 20_000)}.refused(t, "c.yaml:6667: too long")
}

func FuzzYAML(f *testing.F) {
	f.Add([]byte(cleanYAML))
	f.Add([]byte("\xff\xfea\x00:\x00"))
	for yaml := range badYAML {
		f.Add([]byte(yaml))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, ok := human.DecodeText(data)
		if !ok {
			return
		}
		l, err := parseYAML("c.yaml", text)
		if err == nil {
			err = newBuilder().apply(l)
		}
		if err != nil && !strings.HasPrefix(err.Error(), "c.yaml:") {
			t.Errorf("error %q does not say where", err)
		}
	})
}
