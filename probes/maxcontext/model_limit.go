package maxcontext

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/hub"
	"github.com/warmgate/warmgate/internal/human"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/models"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// maxConfigBytes leaves room for a config that lists the quantization of every layer.
const maxConfigBytes = 16 << 20

// configuredLimit reads a model's limit from its config.json, in a folder or the hub's cache. It is 0 if unknown.
func configuredLimit(planDir string, p plan.Profile) int {
	dir := models.Name(p.Model, p.Revision, planDir)
	if !filepath.IsAbs(dir) {
		var err error
		if dir, err = hub.Find(dir); err != nil {
			return 0
		}
	}
	file, err := os.Open(filepath.Join(dir, "config.json"))
	if err != nil {
		return 0
	}
	defer file.Close()
	config, _ := io.ReadAll(io.LimitReader(human.UTF8Reader(file), maxConfigBytes)) // A file that cannot be read gives no limit.
	// A model that also sees or hears has its limit under text_config.
	limits := gjson.GetManyBytes(config, "text_config.max_position_embeddings", "max_position_embeddings")
	return int(max(cmp.Or(limits[0].Int(), limits[1].Int()), 0))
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
