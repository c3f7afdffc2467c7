package plan

import (
	"encoding/json/v2"
	"fmt"
	"regexp"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

// Both put their argument on line 4.
func inProfile(lines string) string { return "engines: vllm\nprofiles:\n- model: m\n  " + lines }

func inEngine(lines string) string { return "profiles: {model: m}\nengines:\n- kind: vllm\n  " + lines }

var refusals = map[string]string{
	"":                                         "1: the plan has no profiles",
	"profiles: {model: m}":                     "1: the plan has no engines",
	"- a":                                      `1: expected lines of "key: value"`,
	"arms: []\nversion: 2":                     "2: version: 2 is newer than this warmgate's 1",
	"version: one":                             `1: version: "one" is not a whole number`,
	"profiles: [org/m]":                        "1: profiles: a profile is a map",
	"profiles:\n- id: a":                       "2: profiles: this profile has no model",
	"profiles:\n- model: ..":                   "2: profiles: no file name can be made",
	"profiles:\n- model: --help":               "2: model: it starts with a dash",
	"profiles:\n- model: caf\xef\xbf\xbd":      "2: the value is not UTF-8",
	"profiles:\n- model: a/m\n- model: M":      `3: profiles: "m" is already listed on line 2`,
	"engines: [vlm]":                           `did you mean "vllm"?`,
	"engines:\n- name: a":                      "2: engines: this engine has no kind",
	"engines:\n- vllm\n- {kind: vllm}":         `3: engines: "vllm" is already listed on line 2`,
	"a: &a [*a]":                               `1: no anchor named "a"`,
	"a: !!str b":                               "1: YAML's !tags",
	"a: &a 1\nb:\n  <<: *a":                    "3: \"<<\": only maps can be merged",
	"a: &a {b: 1}\nc:\n  <<: *a\n  <<: *a":     `4: "<<" is already set on line 3`,
	inProfile("extra-body: {a: {b: 1, b: 2}}"): `4: "b" is already set`,
	"a:\n\t- b":                                "indent with spaces",
	smallest + "Routings: [rr]":                `3: unknown key "Routings"; did you mean "routings"?`,
	smallest + "engines: [sglang]":             `3: "engines" is already set on line 2`,
	smallest + "---\na: b":                     "4: a second YAML document",
	smallest + "routings: []":                  "3: routings: the list is empty",
	smallest + "routings: [prefix]":            `3: routings: unknown value "prefix"`,
	smallest + "routings: [rr, RR]":            `3: routings: "rr" is already listed`,
	smallest + "topologies: [2p1d, pd]":        `3: topologies: "2P1D" is already listed`,
	smallest + "topologies: [0P1D]":            "from 1 to 256 workers",
	smallest + "topologies: [257]":             "from 1 to 256 workers",
	smallest + "topologies: [2P]":              `3: topologies: "2P" is not converged, pd`,
	smallest + "gpus: 2":                       "3: gpus: expected auto, none, or a list",
	smallest + "gpus: []":                      "3: gpus: the list is empty",
	smallest + "gpus: [1, 01]":                 `3: gpus: "1" is already listed`,
	smallest + "gpus: ['0,1']":                 "is not a GPU's index or UUID",
	smallest + "launch: {timeout: 30}":         `3: timeout: "30" has no unit`,
	smallest + "launch: {parallel: 0}":         `3: parallel: "0" is not between 1`,
	inProfile("max_tokens: 1"):                 `4: unknown key "max_tokens"; did you mean "max-tokens"?`,
	inProfile("id: ../up"):                     `4: id: "../up" is not safe as a file name`,
	inProfile("revision: ' -x'"):               "4: revision: it starts with a dash",
	inProfile(`revision: "a\eb"`):              `4: revision: "a\x1bb" holds a control character`,
	inProfile("revision:\n  id: a"):            "4: revision: a value is missing",
	inProfile("tokenizer: ./absent"):           `4: tokenizer: there is no "/plans/absent"`,
	inProfile("deferred: true"):                "4: deferred: say why",
	inProfile("prompts: [Say: hi]"):            "4: prompts: expected a single value, not a map",
	inProfile("memory-utilization: 90"):        "is not a share between 0 and 1",
	inProfile("memory-utilization: 0"):         "4: memory-utilization: must be more than 0",
	inProfile("tensor-parallel: 1025"):         "4: tensor-parallel: 1025 is more than 1024",
	inProfile("extra-body: {stream: 1}"):       "4: extra-body: the probes set stream themselves",
	inProfile("extra-body: {a: no}"):           `4: a: "no" is ambiguous`,
	inProfile("extra-body: {a: [.nan]}"):       `4: a: ".nan" is ambiguous`,
	inProfile("extra-body: {a: 010}"):          `4: a: "010" is ambiguous`,
	inProfile("extra-body: {1: a, '1': b}"):    `4: "1" is already set`,
	inEngine("name: a/b"):                      `4: name: "a/b" is not safe`,
	inEngine("image: --privileged"):            "4: image: it starts with a dash",
	inEngine("command: serve {port}"):          "4: command: there is no shell",
	inEngine("command: ['serve {port}']"):      "4: command: there is no shell",
	inEngine("args: --a b"):                    "4: args: there is no shell",
	inEngine("stop: []"):                       "4: stop: it names no program",
	inEngine("command: [serve]"):               "4: command: there is no {port}",
	inEngine("command: [serve, {port}]"):       `in quotes, as in "{port}"`,
	inEngine("args:\n  - {host}:{port}"):       "in quotes",
	inEngine("args: ['{image}']"):              "3: engines: this engine uses {image} but has no image",
	inEngine("args: ['{prot}']"):               `4: args: unknown placeholder "prot"; did you mean "port"?`,
	inEngine("env: {A: '{side_port}'}"):        `did you mean "side-port"?`,
	inEngine("args: ['${HOME}']"):              "4: args: there is no shell to expand",
	inEngine("args: ['{{port}}']"):             "4: args: write {port} with single braces",
	inEngine(`env: {A: "hunter2\0"}`):          "4: A: no program can be given a NUL",
	inEngine("env: {A=hunter2}"):               "4: env: write NAME: value",
	inEngine("env: [A=hunter2]"):               `4: env: expected lines of "key: value"`,
	inEngine("decode: {command: [a]}"):         `4: unknown key "command"`,

	inProfile("max-tokens: 1\n  extra-body: {max_tokens: 2}"): "5: extra-body: max_tokens is already set",
	inEngine("program: [a]\n  command: [b, '{port}']"):        "5: command: it replaces the whole start line",

	"engines: [{kind: vllm, name: a}, {kind: vllm, name: A-cv-b}]\nprofiles:\n- model: b-cv-c\n- model: c": "4: profiles: b-cv-c on a and c on A-cv-b would both be named",
}

func refused(t *testing.T, text, want string) {
	t.Helper()
	_, err := parse("plan.yaml", "/plans", text, planChecks)
	if message := fmt.Sprint(err); !placed.MatchString(message) || !strings.Contains(message, want) || strings.Contains(message, "hunter2") {
		t.Errorf("%.200q\ngot  %v\nwant %s", text, err, want)
	}
}

// placed is one line, with nothing in it that a terminal would obey.
var placed = regexp.MustCompile(`^plan\.yaml:\d+: \P{Cc}+$`)

func TestRefusals(t *testing.T) {
	for text, want := range refusals {
		refused(t, text, want)
	}
}

func TestThePortMayBeInArgsOrEnv(t *testing.T) {
	for _, rest := range []string{"args: ['--port={port}']", "env: {PORT: '{port}'}"} {
		same(t, load(t, inEngine("command: [serve]\n  "+rest)).Engines[0].Command, []string{"serve"})
	}
}

func TestRemoteCodeNeedsEveryProfileToOptIn(t *testing.T) {
	for _, smuggled := range []string{
		"args: [--trust-remote-code]", "args: [--trust_remote_code=true]", "args: [--trust]",
		"program: [vllm, serve, --trust-remote]", "command: [sh, -c, 'serve {port} --trust-remote-code']",
		"prefill: {args: [--trust-remote-code]}", "decode: {env: {TRUST_REMOTE_CODE: 1}}",
	} {
		text := inEngine(smuggled)
		refused(t, strings.Replace(text, "{model: m}", "[{model: a, trust-remote-code: true}, {model: b}]", 1), "would run the remote code of b")
		load(t, strings.Replace(text, "{model: m}", "{model: a, trust-remote-code: true}", 1))
	}
	load(t, inEngine("args: [--no-trust-remote-code, --trust-request-chat-template, --, -t]"))
}

func TestPlansAreBounded(t *testing.T) {
	for _, doubling := range []string{"[*a%[1]d, *a%[1]d]", "{<<: [*a%[1]d, *a%[1]d]}"} {
		var bomb strings.Builder
		bomb.WriteString("x-0: &a0 {k: v}\n")
		for i := range 60 {
			fmt.Fprintf(&bomb, "x-%[2]d: &a%[2]d "+doubling+"\n", i, i+1)
		}
		refused(t, bomb.String(), "larger than 8 MiB")
	}
	refused(t, strings.Repeat("[", 5000), "1: nested too deeply")

	profiles := func(count int) string {
		var text strings.Builder
		text.WriteString("engines: [vllm, sglang, trtllm]\ntopologies: [1, 2, 3, 4]\nprofiles:\n")
		for i := range count {
			fmt.Fprintf(&text, "- model: m%d\n", i)
		}
		return text.String()
	}
	same(t, len(load(t, profiles(833)).Deployments()), 9996)
	refused(t, profiles(834), "10008 deployments")
}

func FuzzPlan(f *testing.F) {
	f.Add(full)
	for text := range refusals {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parse("plan.yaml", "/plans", strings.ToValidUTF8(text, "\ufffd"), planChecks)
		if err != nil {
			if !placed.MatchString(err.Error()) {
				t.Fatalf("%q is not FILE:LINE: cause", err)
			}
			return
		}
		for _, d := range p.Deployments() {
			_, err := json.Marshal(d) // Digest relies on this.
			kit.Must(t, err)
			if id := d.ID(); strings.ContainsAny(id, `/\ `) || id[0] == '.' || d.Profile.Model[0] == '-' || d.Topology.Workers() < 1 {
				t.Errorf("accepted %+v", d)
			}
		}
	})
}
