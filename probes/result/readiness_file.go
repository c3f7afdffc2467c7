package result

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

func (*Readiness) schema() string { return ReadinessSchema }

func (*Readiness) matchesForeign(file gjson.Result) bool {
	return file.Get("replicas").Exists() && file.Get("passed").Exists()
}

func (r *Readiness) afterDecode(file gjson.Result) error {
	if r.Status != "" {
		if err := checkStatus("/status", r.Status); err != nil {
			return err
		}
	}
	err := cmp.Or(checkEach("/replicas", r.Replicas, Replica.check), checkEach("/gates", r.Gates, Gate.check))
	if err != nil || r.DistinctGPUs != nil {
		return err
	}
	return r.countGPUs(file)
}

func (r Replica) check(at string) error { return checkEach(at+"/generation", r.Generation, Gate.check) }

// countGPUs adds up another tool's counts by model, such as unique_H100s.
func (r *Readiness) countGPUs(file gjson.Result) error {
	total := 0
	for key, value := range file.ForEach {
		if !strings.HasPrefix(key.Str, "unique_") || !strings.HasSuffix(key.Str, "s") || value.Type == gjson.Null {
			continue
		}
		count, err := strconv.ParseUint(value.Raw, 10, 31)
		if err != nil {
			return &valueError{"/" + key.Str, fmt.Sprintf("wrong type: /%.100s must be a count of GPUs", key.Str)}
		}
		total += int(count)
		r.DistinctGPUs = &total
	}
	return nil
}
