package plan

import (
	"slices"
	"strings"
)

// checkRemoteCode keeps an engine, which every profile shares, from opting in for a profile that has not.
func (p *Plan) checkRemoteCode(root node) error {
	wary := slices.IndexFunc(p.Profiles, func(profile Profile) bool { return !profile.TrustRemoteCode })
	if wary < 0 {
		return nil
	}
	engines, _ := root.get("engines")
	for _, engine := range engines.elements() {
		for _, key := range []string{"program", "command", "args", "env", "prefill", "decode"} {
			part, _ := engine.get(key)
			if n, found := part.find(trustsRemoteCode); found {
				n.key = key
				return n.errorf("this would run the remote code of %s; set trust-remote-code: true on each profile that needs it instead", p.Profiles[wary].ID)
			}
		}
	}
	return nil
}

func trustsRemoteCode(word string) bool {
	const option = "trust-remote-code"
	word = strings.ReplaceAll(strings.ToLower(word), "_", "-")
	flag, _, _ := strings.Cut(word, "=")
	//nolint:gocritic // The order is meant: Python's argparse takes any prefix of a flag.
	abbreviated := len(flag) >= len("--tr") && strings.HasPrefix("--"+option, flag)
	return abbreviated || strings.Contains(word, option) && flag != "--no-"+option
}

// find returns the first key or value in n whose text matches.
func (n node) find(matches func(string) bool) (node, bool) {
	parts := slices.Clone(n.items)
	for _, e := range n.entries {
		parts = append(parts, e.key, e.value)
	}
	for _, part := range parts {
		if match, found := part.find(matches); found {
			return match, true
		}
	}
	return n, matches(n.text)
}
