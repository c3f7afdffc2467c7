package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExitStatusSaysWhatHappened(t *testing.T) {
	const long = `{"timestamp": 0, "input_length": 2100, "output_length": 9, "hash_ids": [1, 2, 3, 4, 5]}` + "\n"
	at := func(millis string) string { return strings.Replace(long, "0", millis, 1) }
	for _, tc := range []struct {
		trace, flags string
		status       int
		want         string
	}{
		{at("9000") + long + at("5000"), "-rates 2", 0, "2x the trace's rate"},
		{long, "", 1, "MISSED: mean TTFT over round-robin's is 1.000"},
		{long + "{", "", 2, "trace.jsonl: line 2"},
		{"\n", "", 2, "no requests"},
		{long, "-replicas 0", 2, "-replicas must be"},
		{long, "-rates 1,NaN", 2, `"NaN" is not a number`},
	} {
		path := filepath.Join(t.TempDir(), "trace.jsonl")
		if err := os.WriteFile(path, []byte(tc.trace), 0o600); err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		status := run(append(strings.Fields(tc.flags), "-trace", path), &out, &out)
		if status != tc.status || !strings.Contains(out.String(), tc.want) {
			t.Errorf("want status %d and %q, got %d and:\n%s", tc.status, tc.want, status, &out)
		}
	}
}
