package report

import (
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/result"
)

func TestContextShowsBothLengths(t *testing.T) {
	c := fixture[*result.Context](t)
	says(t, render(t, Text, c),
		"6 rows of 2 models: 4 pass, 1 partial, 0 blocked, 0 deferred, 1 fail. 1 flagged SHORT.",
		"81,920 12,272 success, SHORT by 16,384",
		"vllm tp=1 seqs=1 32,768 unknown unknown unknown unknown fail",
		"out_of_memory (1) Why: the weights do not fit Next: raise tp")
	kit.Equal(t, "junit", parseJUnit(t, c), junitFile{Tests: 6, Failures: 1, Skipped: 1})
	// The first model's axis ends at 160,000.
	says(t, render(t, page, c), `class="outer" y="15%" height="70%" width="51.20%"`, `class="inner" y="35%" height="30%" width="7.67%"`, `class="limit" x1="81.92%"`)
}

func TestOtherToolsLengthsAreClaims(t *testing.T) {
	r := read(t, `[
		{"model": "m", "tp": 1, "model_limit": 1000, "configured_len": 900, "real_capacity": 900, "status": "success", "error": "stale", "max_context_1_user": 900},
		{"model": "m", "tp": 2, "model_limit": 1000, "configured_len": 800, "real_capacity": 3000, "status": "success", "max_context_1_user": 800},
		{"model": "m", "tp": 4, "model_limit": 1000, "configured_len": 0, "real_capacity": 0, "status": "fail", "error": "no answer"}]`)
	text := render(t, Text, r)
	says(t, text, "1 flagged SHORT", "SHORT by 200", "Warmgate did not verify them", "Why: no answer")
	kit.Equal(t, "a stale error is shown", strings.Contains(text+render(t, JUnit, r)+render(t, CSV, r), "stale"), false)
	kit.Equal(t, "the page says verified", strings.Contains(render(t, page, r), "verified for"), false)
	kit.Equal(t, "junit", parseJUnit(t, r), junitFile{Tests: 3, Failures: 1})
	rows := parseCSV(t, r)
	kit.Equal(t, "csv", rows[1]["verified"]+" "+rows[1]["short_by"]+" "+rows[2]["real_capacity"], "false 200 ")
}
