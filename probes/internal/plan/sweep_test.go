package plan

import (
	"fmt"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestProfilesNarrowTheSweep(t *testing.T) {
	for _, c := range []struct{ sizes, section, want string }{
		{"", "", "{[1] [0.98 0.95 0.9] [1 4 8 16]}"},
		{"tensor-parallel: 2", "", "{[2] [0.98 0.95 0.9] [1 4 8 16]}"},
		{"", "tensor-parallel: [2, 1], memory-utilization: [80%, 0.9], max-seqs: 32", "{[1 2] [0.9 0.8] [32]}"},
		{"tensor-parallel: 2, memory-utilization: 0.96, max-seqs: 8", "tensor-parallel: [1, 2, 4]", "{[2 4] [0.96 0.95 0.9] [1 4 8]}"},
		{"tensor-parallel: 8, memory-utilization: 0.5, max-seqs: 2", "tensor-parallel: [1, 2]", "{[8] [0.5] [1 2]}"},
	} {
		p, err := parse("plan.yaml", "/plans", fmt.Sprintf("engines: vllm\nprofiles: [{%s}]\ncontext: {%s}", strings.TrimSuffix("model: m, "+c.sizes, ", "), c.section), planChecks)
		kit.Must(t, err)
		kit.Equal(t, c.sizes+" in "+c.section, fmt.Sprint(p.Context.For(p.Profiles[0])), c.want)
	}
}

func TestBadSweepsAreRefused(t *testing.T) {
	for section, want := range map[string]string{
		"max_seqs: [1]":                  `did you mean "max-seqs"?`,
		"max-seqs: []":                   "the list is empty",
		"max-seqs: [0]":                  "is not between 1",
		"max-seqs: [5000]":               "5000 is more than 4096",
		"memory-utilization: [0.9, 90%]": "already listed",
		"memory-utilization: [0]":        "must be more than 0",
	} {
		_, err := parse("plan.yaml", "/plans", "engines: vllm\nprofiles: [{model: m}]\ncontext: {"+section+"}", planChecks)
		if err == nil || !strings.HasPrefix(err.Error(), "plan.yaml:3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", section, err, want)
		}
	}
}
