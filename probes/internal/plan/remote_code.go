package plan

import (
	"slices"
	"strings"

	"github.com/warmgate/warmgate/internal/config/setting"
)

// checkRemoteCode refuses --trust-remote-code in an engine's start line unless every profile has opted in,
// since all profiles share that line.
func (p *Plan) checkRemoteCode(root setting.Node) error {
	untrusted := slices.IndexFunc(p.Profiles, func(profile Profile) bool { return !profile.TrustRemoteCode })
	if untrusted < 0 {
		return nil
	}
	engines, _ := root.Get("engines")
	for _, engine := range engines.Items() {
		for _, key := range []string{"program", "command", "args", "env", "prefill", "decode"} {
			part, _ := engine.Get(key)
			if n, found := part.Find(trustsRemoteCode); found {
				n.Key = key
				return n.Errorf("this would run the remote code of %s; set trust-remote-code: true on each profile that needs it instead", p.Profiles[untrusted].ID)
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
