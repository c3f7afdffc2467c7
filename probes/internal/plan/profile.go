package plan

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/internal/human"
)

var (
	probesMembers = []string{"model", "messages", "stream", "stream_options"}
	unsafeRun     = regexp.MustCompile(`[^a-z0-9._-]+`)
)

func (p *Plan) readProfile(n node) (Profile, error) {
	profile := Profile{TensorParallel: 1}
	if n.isScalar() {
		return profile, n.errorf("a profile is a map; write model: before a model's name")
	}
	keys := fields{
		"id":                scalar(&profile.ID, fileName),
		"model":             scalar(&profile.Model, operand),
		"revision":          scalar(&profile.Revision, operand),
		"catalog-state":     scalar(&profile.CatalogState, anyText),
		"tokenizer":         scalar(&profile.Tokenizer, p.findTokenizer),
		"trust-remote-code": scalar(&profile.TrustRemoteCode, human.ParseSwitch),
		"deferred":          scalar(&profile.Deferred, parseDeferral),
		"prompts":           list(&profile.Prompts, parsed(anyText), itself),
		"max-tokens":        scalar(&profile.MaxTokens, atLeast(0)),
		"extra-body":        into(&profile.ExtraBody, jsonObject[jsontext.Value]),
		"checks":            list(&profile.Checks, parsed(oneOf("json", "tools")), itself),
	}
	maps.Copy(keys, profile.fields())
	if err := keys.decode(n); err != nil {
		return profile, err
	}
	if profile.Model == "" {
		return profile, n.errorf("this profile has no model")
	}
	if profile.ID == "" {
		profile.ID = idOf(profile.Model)
		if !safeName.MatchString(profile.ID) {
			return profile, n.errorf("no file name can be made of %s; give this profile an id", human.Quote(profile.Model))
		}
	}
	body, _ := n.get("extra-body")
	return profile, profile.checkExtraBody(body)
}

func idOf(model string) string {
	return strings.Trim(unsafeRun.ReplaceAllString(strings.ToLower(path.Base(model)), "-"), "._-")
}

func (s *Sizing) fields() fields {
	return fields{
		"tensor-parallel":    scalar(&s.TensorParallel, parseTensorParallel),
		"context-length":     scalar(&s.ContextLength, atLeast(1)),
		"memory-utilization": scalar(&s.MemoryUtilization, parseUtilization),
		"max-seqs":           scalar(&s.MaxSeqs, atLeast(1)),
	}
}

func (p Profile) checkExtraBody(body node) error {
	for _, e := range body.entries {
		switch member := e.key.text; {
		case slices.Contains(probesMembers, member):
			return e.key.errorf("extra-body: the probes set %s themselves", member)
		case member == "max_tokens" && p.MaxTokens > 0:
			return e.key.errorf("extra-body: max_tokens is already set by max-tokens")
		}
	}
	return nil
}

// findTokenizer tells a folder beside the plan from a hub id.
func (p *Plan) findTokenizer(text string) (string, error) {
	if _, err := operand(text); err != nil || filepath.IsAbs(text) {
		return text, err
	}
	beside := filepath.Join(p.Dir, text)
	if _, err := os.Stat(beside); err == nil {
		return beside, nil
	}
	if strings.HasPrefix(text, ".") {
		return "", fmt.Errorf("there is no %q", beside)
	}
	return text, nil
}

// parseDeferral keeps "false" from becoming a reason.
func parseDeferral(text string) (string, error) {
	switch deferred, err := human.ParseSwitch(text); {
	case err != nil:
		return text, nil
	case deferred:
		return "", errors.New("say why, as in deferred: waiting for access")
	}
	return "", nil
}

func parseTensorParallel(text string) (int, error) {
	const most = 1024
	gpus, err := human.ParseCount(text, 1)
	if gpus > most {
		return 0, fmt.Errorf("%d is more than %d", gpus, most)
	}
	return gpus, err
}

func parseUtilization(text string) (float64, error) {
	share, err := human.ParseShare(text)
	if err == nil && share == 0 {
		err = errors.New("must be more than 0; leave it out for the engine's default")
	}
	return share, err
}
