package maxcontext

import (
	"cmp"
	"encoding/json/v2"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/internal/hub"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

const maxConfig = 16 << 20

// configuredLimit reads a model's limit from its config.json, in a folder or the hub's cache. It is 0 if unknown.
func configuredLimit(planDir string, p plan.Profile) int {
	dir := p.Model
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(planDir, dir)
	}
	if _, err := os.Stat(dir); err != nil {
		if dir, err = hub.Find(strings.TrimSuffix(p.Model+"@"+p.Revision, "@")); err != nil {
			return 0
		}
	}
	file, err := os.Open(filepath.Join(dir, "config.json"))
	if err != nil {
		return 0
	}
	defer file.Close()
	type sizes struct {
		Positions int `json:"max_position_embeddings"`
	}
	var config struct {
		sizes
		Text sizes `json:"text_config"` // of a model that also sees or hears
	}
	if json.UnmarshalRead(io.LimitReader(file, maxConfig), &config) != nil {
		return 0
	}
	return max(cmp.Or(config.Text.Positions, config.Positions), 0)
}

var (
	// lengthTried matches the length that vLLM says it was started with, when that did not fit.
	lengthTried = regexp.MustCompile(`max seq len \((\d+)\)`)
	beyondModel = regexp.MustCompile(`is greater than the derived`)
)

// reportedLimit is the model's limit as a launch revealed it, or 0.
func (o *outcome) reportedLimit() int {
	switch {
	case o.engine != nil && o.Length == 0:
		return o.engine.Length
	case o.failure == nil || o.failure.Cause != launch.ContextTooLong:
	case beyondModel.MatchString(o.failure.Detail):
		return o.failure.SuggestedLength
	case o.Length == 0:
		if match := lengthTried.FindStringSubmatch(o.failure.Detail); match != nil {
			limit, _ := strconv.Atoi(match[1]) // Beyond an int, it is as good as unlimited.
			return limit
		}
	}
	return 0
}
