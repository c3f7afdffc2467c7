package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/internal/human"
	"github.com/warmgate/warmgate/routing/tenant"
)

var (
	tenantOptions = []string{"priority", "weight", "rpm", "tpm", "max-in-flight", "models", "cache"}
	// noneWords lift what a tenant would inherit from the default.
	noneWords = []string{"none", "off", "unlimited"}
)

// ErrUnmatchedTenant marks the one error with which [Loader.Load] also returns the settings. Revoking a tenant's
// key causes it, and a running router must still apply that.
var ErrUnmatchedTenant = errors.New("no client key has the name")

func tenants(b *builder) setting.Value {
	return setting.Value{
		Label:    "SPEC",
		Clear:    func() { b.Tenants = nil },
		FromTree: tenantsFromMap,
		Store: func(spec string) error {
			name, rules, err := parseTenant(spec, tenant.Rules{})
			if err != nil {
				return err
			}
			if _, taken := b.Tenants[name]; taken {
				return fmt.Errorf("%s is given twice", human.Quote(name))
			}
			if b.Tenants == nil {
				b.Tenants = map[string]tenant.Rules{}
			}
			b.Tenants[name] = rules
			return nil
		},
	}
}

// completeTenants reads each tenant again on top of the default, which may have been written after it. It returns
// the first tenant that no request can belong to, since a misspelt name would otherwise lose its limits unnoticed.
func (b *builder) completeTenants() (unmatched error) {
	keys := make([]string, len(b.APIKeys))
	known := map[string]bool{tenant.Default: true}
	for i, key := range b.APIKeys {
		keys[i] = key.Name
		known[key.Name] = true
	}
	defaults := b.Tenants[tenant.Default]
	for _, it := range b.items["tenant"] {
		name, rules, _ := parseTenant(it.text, defaults) // It has been read once without an error.
		b.Tenants[name] = rules
		if unmatched == nil && b.TenantHeader == "" && !known[name] {
			unmatched = it.wrap(unmatchedTenant(name, keys))
		}
	}
	return unmatched
}

func unmatchedTenant(name string, keys []string) error {
	fix := "name a key so, or set tenant-header, or remove the tenant"
	if meant, edits := human.Nearest(name, keys); len(keys) > 0 && edits <= 2 {
		fix = fmt.Sprintf("did you mean %q?", meant)
	}
	return fmt.Errorf("%w %s; %s", ErrUnmatchedTenant, human.Quote(name), fix)
}

// groupedDigits matches a number such as 1,000, whose comma would end its option.
var groupedDigits = regexp.MustCompile(`=\s*\d+,\d`)

// parseTenant reads NAME[,KEY=VALUE...]. The keys that it does not give keep their values in rules.
func parseTenant(spec string, rules tenant.Rules) (string, tenant.Rules, error) {
	if groupedDigits.MatchString(spec) {
		return "", rules, errors.New("a number cannot hold a comma; write 1500000, 1_500_000 or 1.5M")
	}
	parts := strings.Split(spec, ",")
	name := strings.TrimSpace(parts[0])
	if err := checkTenantName(name); err != nil {
		return "", rules, err
	}
	err := readOptions("tenant", parts[1:], tenantOptions, func(key, value string) error { return setRule(&rules, key, value) })
	return name, rules, err
}

func checkTenantName(name string) error {
	switch {
	case strings.Contains(strings.TrimRight(name, "="), "="): // Base64 has its = signs only at the end.
		return fmt.Errorf("%s is not a name; write the name and then a comma, as in search,rpm=60, or *,rpm=60 for every tenant", human.Quote(name))
	case name != tenant.Default && strings.Contains(name, "*"):
		return fmt.Errorf("%s is a pattern; give a whole name, or * alone for every tenant", human.Quote(name))
	case !tenant.ValidName(name):
		return fmt.Errorf("%s is not a name of 1 to %d bytes of printable text with no comma", human.Quote(name), tenant.MaxName)
	}
	return nil
}

func setRule(rules *tenant.Rules, key, value string) (err error) {
	switch key {
	case "priority":
		words := []string{"low", "normal", "high"}
		value, err = human.Choose("priority", value, words)
		rules.Priority = tenant.Low + tenant.Priority(slices.Index(words, value))
	case "weight":
		rules.Weight, err = parseWeight(value)
	case "rpm":
		rules.RPM, err = parseLimit(key, value)
	case "tpm":
		rules.TPM, err = parseLimit(key, value)
	case "max-in-flight":
		rules.MaxInFlight, err = parseLimit(key, value)
	case "models":
		rules.Models, err = parseModels(value)
	case "cache":
		rules.Cache, err = parseCacheGroup(value)
	}
	return err
}

func isNone(text string) bool { return slices.Contains(noneWords, strings.ToLower(text)) }

// magnitudes turns 1.5M into 1.5e6.
var magnitudes = strings.NewReplacer(" k", "e3", "k", "e3", " m", "e6", "m", "e6")

// parseLimit returns 0 for no limit. It refuses "0", which some would read as no limit and others as no requests.
func parseLimit(key, text string) (int, error) {
	if isNone(text) {
		return 0, nil
	}
	limit, err := human.ParseCount(magnitudes.Replace(strings.ToLower(text)), 1)
	if err != nil {
		return 0, fmt.Errorf("%s %s is not a whole number from 1 to %d, such as 600, 100k or 1.5M; for no limit, write none", key, human.Quote(text), math.MaxInt32)
	}
	return limit, nil
}

// parseModels returns nil for every model.
func parseModels(text string) (models []string, err error) {
	if text == "*" {
		return nil, nil
	}
	for model := range strings.SplitSeq(text, "|") {
		model = strings.TrimSpace(model)
		if model == "" || strings.Contains(model, "*") || strings.ContainsFunc(model, unicode.IsControl) {
			return nil, fmt.Errorf("models %s is not whole names with | between them; for every model, write *", human.Quote(text))
		}
		models = append(models, model)
	}
	return models, nil
}

// parseCacheGroup takes the words that ask for privacy at their word. As a group's name, they would share a cache.
func parseCacheGroup(text string) (string, error) {
	if isNone(text) || slices.Contains([]string{"private", "own", "false", "no"}, strings.ToLower(text)) {
		return "", nil
	}
	// Two teams that each took the key for a switch would share their prompts.
	if !tenant.ValidName(text) || slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(text)) {
		return "", fmt.Errorf("cache %s is not the name of a group; for a cache of its own, write none", human.Quote(text))
	}
	return text, nil
}

// tenantsFromMap rewrites one tenant that has a "name" key, or a map of tenants by name, as SPECs.
func tenantsFromMap(n setting.Node) (specs []setting.Node, err error) {
	entries, err := n.Entries()
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(entries, func(e setting.Entry) bool { return human.Fold(e.Key.Text) == "name" && e.Value.IsScalar() })
	if at >= 0 {
		spec, err := tenantSpec(entries[at].Value, slices.Delete(slices.Clone(entries), at, at+1))
		return []setting.Node{spec}, err
	}
	for _, e := range entries {
		if !e.Value.IsMap() && !e.Value.IsNull() {
			return nil, e.Value.Errorf(`expected a tenant's keys under its name, or "name: NAME" beside them`)
		}
		options, _ := e.Value.AllEntries() // It is a map.
		spec, err := tenantSpec(e.Key, options)
		if err != nil {
			return nil, err
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

// tenantSpec checks each option first, while its line is known.
func tenantSpec(name setting.Node, options []setting.Entry) (setting.Node, error) {
	name.Key = "tenant"
	if err := checkTenantName(strings.TrimSpace(name.Text)); err != nil {
		return name, name.Wrap(err)
	}
	parts := []string{name.Text}
	for _, e := range options {
		e.Value.Key = name.Key
		key, err := human.Choose("key", e.Key.Text, tenantOptions)
		if err != nil {
			return name, e.Value.Wrap(err)
		}
		text, err := optionText(key, e.Value)
		if err != nil {
			return name, err
		}
		if err := setRule(new(tenant.Rules), key, text); err != nil {
			return name, e.Value.Wrap(err)
		}
		if strings.Contains(text, ",") {
			return name, e.Value.Errorf("%s cannot hold a comma; write a list as [a, b]", key)
		}
		parts = append(parts, key+"="+text)
	}
	name.Text = strings.Join(parts, ",")
	return name, nil
}

func optionText(key string, value setting.Node) (string, error) {
	items := []setting.Node{value}
	if key == "models" && value.IsList() {
		items = value.Items()
	}
	texts := make([]string, len(items))
	for i, item := range items {
		text, err := item.Scalar()
		if err != nil {
			return "", err
		}
		texts[i] = strings.TrimSpace(text)
	}
	return strings.Join(texts, "|"), nil
}
