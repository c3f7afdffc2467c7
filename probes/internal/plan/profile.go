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

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/internal/human"
)

const maxTensorParallel = 1024

var (
	reservedMembers = []string{"model", "messages", "stream", "stream_options"}
	unsafeRun       = regexp.MustCompile(`[^a-z0-9._-]+`)
)

func (p *Plan) readProfile(n setting.Node) (Profile, error) {
	profile := Profile{TensorParallel: 1}
	if n.IsScalar() {
		return profile, n.Errorf("a profile is a map; write model: before a model's name")
	}
	keys := setting.Keys{
		"id":                setting.Scalar(&profile.ID, parseFileName),
		"model":             setting.Scalar(&profile.Model, parseOperand),
		"revision":          setting.Scalar(&profile.Revision, parseOperand),
		"catalog-state":     setting.Text(&profile.CatalogState),
		"tokenizer":         setting.Scalar(&profile.Tokenizer, p.findTokenizer),
		"trust-remote-code": setting.Switch(&profile.TrustRemoteCode),
		"deferred":          setting.Scalar(&profile.Deferred, parseDeferral),
		"prompts":           setting.UniqueScalars(&profile.Prompts, setting.NonEmpty),
		"max-tokens":        setting.CountFrom(&profile.MaxTokens, 0),
		"extra-body":        setting.Into(&profile.ExtraBody, setting.JSONObject[jsontext.Value]),
		"checks":            setting.UniqueScalars(&profile.Checks, setting.OneOf("json", "tools")),
	}
	maps.Copy(keys, profile.keys())
	if err := keys.Decode(n); err != nil {
		return profile, err
	}
	if profile.Model == "" {
		return profile, n.Errorf("this profile has no model")
	}
	if profile.ID == "" {
		profile.ID = defaultID(profile.Model)
		if !safeName.MatchString(profile.ID) {
			return profile, n.Errorf("no file name can be made of %s; give this profile an id", human.Quote(profile.Model))
		}
	}
	body, _ := n.Get("extra-body")
	return profile, profile.checkExtraBody(body)
}

func defaultID(model string) string {
	return strings.Trim(unsafeRun.ReplaceAllString(strings.ToLower(path.Base(model)), "-"), "._-")
}

func (s *Sizing) keys() setting.Keys {
	return setting.Keys{
		"tensor-parallel":    setting.Scalar(&s.TensorParallel, countUpTo(maxTensorParallel)),
		"context-length":     setting.Count(&s.ContextLength),
		"memory-utilization": setting.Scalar(&s.MemoryUtilization, parseUtilization),
		"max-seqs":           setting.Count(&s.MaxSeqs),
	}
}

func (p Profile) checkExtraBody(body setting.Node) error {
	entries, _ := body.Entries() // Decoding has already checked it.
	for _, e := range entries {
		switch {
		case slices.Contains(reservedMembers, e.Key.Text):
			return e.Key.Errorf("extra-body: the probes set %s themselves", e.Key.Text)
		case e.Key.Text == "max_tokens" && p.MaxTokens > 0:
			return e.Key.Errorf("extra-body: max_tokens is already set by max-tokens")
		}
	}
	return nil
}

// findTokenizer returns the path of a folder beside the plan if there is one, and otherwise takes text for a hub id.
func (p *Plan) findTokenizer(text string) (string, error) {
	if _, err := parseOperand(text); err != nil || filepath.IsAbs(text) {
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

// parseDeferral reads the reason for deferring a profile. "false" means that it is not deferred.
func parseDeferral(text string) (string, error) {
	switch deferred, err := human.ParseSwitch(text); {
	case err != nil:
		return text, nil
	case deferred:
		return "", errors.New("say why, as in deferred: waiting for access")
	}
	return "", nil
}
