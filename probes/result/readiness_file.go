package result

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

func (*Readiness) schema() string { return ReadinessSchema }

func (*Readiness) resembles(file gjson.Result) bool {
	return file.Get("replicas").Exists() && file.Get("passed").Exists()
}

func (r *Readiness) finish(file gjson.Result) error {
	if r.Status != "" {
		if err := checkStatus("/status", r.Status); err != nil {
			return err
		}
	}
	for i, replica := range r.Replicas {
		if err := checkGates(fmt.Sprintf("/replicas/%d/generation", i), replica.Generation); err != nil {
			return err
		}
	}
	if err := checkGates("/gates", r.Gates); err != nil || r.DistinctGPUs != nil {
		return err
	}
	return r.countGPUs(file)
}

// countGPUs adds up another tool's counts by model, such as unique_H100s.
func (r *Readiness) countGPUs(file gjson.Result) error {
	total := 0
	for key, value := range file.ForEach {
		if !strings.HasPrefix(key.Str, "unique_") || !strings.HasSuffix(key.Str, "s") || value.Type == gjson.Null {
			continue
		}
		count, err := strconv.ParseUint(value.Raw, 10, 31)
		if err != nil {
			return &flawError{"/" + key.Str, fmt.Sprintf("wrong type: /%.100s must be a count of GPUs", key.Str)}
		}
		total += int(count)
		r.DistinctGPUs = &total
	}
	return nil
}
