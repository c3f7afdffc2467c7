package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/routing/tenant"
)

const behindGateway = "--backend a --tenant-header X-Tenant "

func TestEveryFormOfTenantsReadsAlike(t *testing.T) {
	want := map[string]tenant.Rules{
		"*":       {Priority: tenant.Low, RPM: 600, TPM: 1_500_000, Models: []string{"small"}, Cache: "all"},
		"Search":  {Priority: tenant.High, Weight: 2.5, RPM: 600, MaxInFlight: 8, Models: []string{"org/Big", "b:x"}},
		"auth0|7": {Priority: tenant.Low, RPM: 100_000, TPM: 1_500_000, Cache: "all"},
	}
	specs := []string{
		"Search,Priority=HIGH,weight=2.5,tpm=None,max_in_flight=8,models=org/Big|b:x,cache=private",
		"*,priority=low,rpm=600,tpm=1.5M,models=small,cache=all",
		"auth0|7,RPM=100K,models=*",
	}
	for form, l := range map[string]launch{
		"flags":    {args: "--tenant " + strings.Join(specs, " --tenant ")},
		"variable": {env: []string{"WARMGATE_TENANT=" + strings.ReplaceAll(strings.Join(specs, "\n"), ",", ", ")}},
		"specs":    {yaml: "tenant:\n- '" + strings.Join(specs, "'\n- '") + "'"},
		"maps": {yaml: `tenant:
- {name: "*", priority: low, rpm: 600, tpm: 1_500_000, models: small, cache: all}
- {name: Search, priority: high, weight: 2.5, tpm: off, maxInFlight: 8, models: [org/Big, "b:x"], cache: none}
- {rpm: 100 k, models: "*", Name: auth0|7}`},
		"by name": {yaml: `tenant:
  Search: {priority: high, weight: 2.5, tpm: unlimited, max-in-flight: 8, models: "org/Big | b:x", cache: off}
  auth0|7:
    rpm: 100000
    models: ["*"]
  "*": {priority: low, rpm: 600, tpm: 1.5e+06, models: [small], cache: all}`},
	} {
		t.Run(form, func(t *testing.T) {
			l.args = behindGateway + l.args
			equal(t, l.load(t).Tenants, want)
		})
	}
	c := launch{args: behindGateway + "--tenant b", yaml: "tenant: ['*,rpm=1', a]"}.load(t)
	equal(t, c.Tenants, map[string]tenant.Rules{"b": {}})
}

var badTenants = map[string]string{
	"rpm=60":          "write the name and then a comma",
	"a rpm=60":        "write the name and then a comma",
	"a,b":             "give each tenant separately",
	",rpm=1":          "is not a name",
	"a\x1b[2J":        "is not a name",
	"team-*,rpm=1":    "is a pattern",
	"a,rmp=1":         `did you mean "rpm"`,
	"a,rpm=1,RPM=2":   "rpm is given twice",
	"a,cache=Yes":     "not the name of a group",
	"(other)":         "is not a name",
	"a,rpm=0":         "for no limit, write none",
	"a,rpm=":          "not a whole number",
	"a,rpm=-1":        "not a whole number",
	"a,tpm=1.000":     "not a whole number",
	"a,tpm=3000M":     "not a whole number",
	"a,tpm=1,000,000": "cannot hold a comma",
	"a,weight=0":      "between 0.001",
	"a,priority=1":    "one of low, normal, high",
	"a,models=":       "for every model, write *",
	"a,models=x||y":   "for every model, write *",
	"a,models=qwen*":  "whole names",
	"a,cache=":        "write none",
}

func TestBadTenantsAreRefused(t *testing.T) {
	for spec, want := range badTenants {
		_, _, err := parseTenant(spec, tenant.Rules{})
		wantError(t, err, want)
	}
	for yaml, want := range map[string]string{
		"tenant:\n  a:\n    rpm: 1\n    tpm: lots": `c.yaml:4: tenant: tpm "lots"`,
		"tenant:\n  a:\n    models: []":            "c.yaml:3: tenant: models",
		"tenant:\n  a:\n    models: x, y":          "write a list as [a, b]",
		"tenant:\n  a:\n    rpm:":                  "c.yaml:3: tenant: a value is missing",
		"tenant:\n  a: {}\n  a: {}":                `c.yaml:3: "a" is already set on line 2`,
		"tenant: [a, a]":                           `"a" is given twice`,
		"tenant:\n- rpm: 60":                       `"name: NAME"`,
		"tenant:\n  *:\n    rpm: 1":                "in quotes",
		"tenant:\n- *,rpm=1":                       "in quotes",
	} {
		launch{args: behindGateway, yaml: yaml}.refused(t, want)
	}
	launch{args: "--backend a --tenant-header x-api-KEY"}.refused(t, "holds a secret")
}

func TestTenantThatMatchesNoKeyIsRefused(t *testing.T) {
	l := launch{yaml: "backend: a\ntenant:\n- '*,rpm=1'\n- Search,rpm=2", env: []string{"WARMGATE_API_KEYS=search:hunter2"}}
	l.refused(t, `c.yaml:4: tenant: no client key has the name "Search"; did you mean "search"?`)
	c, err := l.bind(t).Load(l.env)
	equal(t, errors.Is(err, ErrUnmatchedTenant), true)
	equal(t, len(c.APIKeys), 1)
	launch{args: "--backend a --tenant search"}.refused(t, "set tenant-header")
	launch{args: "--backend a --tenant *,rpm=60"}.load(t)
}

// tenantForms are the ways to write tenant number %[1]d, which has a limit of that many requests.
var tenantForms = map[string]string{
	"specs":   "- team-%[1]d,rpm=%[1]d,tpm=1M\n",
	"maps":    "  - name: team-%[1]d # a comment\n    rpm: %[1]d\n    models:\n    - a\n    - b\n",
	"by name": "  team-%[1]d:\n    <<: *usual\n    rpm: %[1]d\n    models: [\n  a, b]\n",
}

func manyTenants(form string, n int) (yaml, keys string) {
	var y, k strings.Builder
	y.WriteString("x-usual: &usual {priority: low, weight: 2, tpm: 1M, max-in-flight: 4, cache: g}\ntenant:\n")
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&y, form, i)
		fmt.Fprintf(&k, "team-%d:%0128d\n", i, i)
	}
	return y.String() + "backend: a\napi-keys-file: keys\n", k.String()
}

func TestThousandsOfTenantsLoad(t *testing.T) {
	for name, form := range tenantForms {
		t.Run(name, func(t *testing.T) {
			n := map[string]int{"specs": 10_000, "maps": 2000, "by name": 2000}[name] // Each is parsed in pieces.
			yaml, keys := manyTenants(form, n)
			c := launch{yaml: yaml, files: map[string]string{"keys": keys}}.load(t)
			equal(t, []int{len(c.Tenants), len(c.APIKeys), len(c.Backends)}, []int{n, n, 1})
			for i, key := range c.APIKeys {
				equal(t, c.Tenants[key.Name].RPM, i+1)
			}
		})
	}
	yaml, _ := manyTenants(tenantForms["specs"], 10_000)
	launch{yaml: strings.Replace(yaml, "rpm=9000,", "rpm=x,", 1)}.refused(t, `c.yaml:9002: tenant: rpm "x"`)
}

func BenchmarkLoadTenants(b *testing.B) {
	for name, form := range tenantForms {
		for _, n := range []int{1000, 10_000, 20_000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				yaml, keys := manyTenants(form, n)
				for b.Loop() {
					file, err := parseYAML("c.yaml", yaml)
					built := newBuilder()
					err = errors.Join(err, built.apply(file))
					built.APIKeys, _ = secret{origin: "keys", text: keys, isFile: true}.keys()
					if err = errors.Join(err, built.completeTenants()); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func FuzzParseTenant(f *testing.F) {
	f.Add("a,priority=high,weight=2,rpm=1k,tpm=1.5M,max-in-flight=none,models=x|y,cache=g")
	for spec := range badTenants {
		f.Add(spec)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		name, rules, err := parseTenant(spec, tenant.Rules{})
		if err != nil {
			return
		}
		if !tenant.ValidName(name) || min(rules.RPM, rules.TPM, rules.MaxInFlight) < 0 || rules.Weight < 0 || rules.Priority.String() == "" {
			t.Fatalf("%q gave %q, %+v", spec, name, rules)
		}
		_, again, err := parseTenant(spec, rules)
		equal(t, err, nil)
		equal(t, again, rules)
	})
}

// A file that is long enough to be parsed in pieces must read as its short form does, whatever follows the tenants.
func FuzzLongYAML(f *testing.F) {
	f.Add("retries: 1\n")
	f.Add("- last,rpm=2\nalias:\n  a: |\n    b\n")
	f.Add("  - nested\n---\nretries: 1")
	const filler = "- x\n"
	f.Fuzz(func(t *testing.T, tail string) {
		short, shortErr := parseYAML("c.yaml", "tenant:\n"+filler+tail)
		long, longErr := parseYAML("c.yaml", "tenant:\n"+strings.Repeat(filler, 10_001)+tail)
		if shortErr == nil && longErr == nil && (len(long) != len(short) || len(long["tenant"]) != len(short["tenant"])+10_000) {
			t.Fatalf("%d settings and %d tenants, where the short form has %d and %d", len(long), len(long["tenant"]), len(short), len(short["tenant"]))
		}
		if shortErr != nil && longErr == nil {
			t.Fatalf("only the short form is refused: %v", shortErr)
		}
	})
}
