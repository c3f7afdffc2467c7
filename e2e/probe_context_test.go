//go:build e2e && linux

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"
)

func TestProbeContextVLLM(t *testing.T) {
	const (
		bytesPerToken = 46_080 // of this model, in float32
		block, blocks = 32, 32
		// vLLM reports every block, but keeps one for itself. So its capacity overstates both lengths.
		reported = blocks * block
		alone    = (blocks - 1) * block
		together = (blocks - 1) / 2 * block
	)
	plan := vllmPlan(t)
	engine := plan["engines"].([]params)[0]
	engine["args"] = append(engine["args"].([]string), fmt.Sprintf("--kv-cache-memory-bytes=%d", reported*bytesPerToken))
	delete(engine["env"].(params), "VLLM_CPU_KVCACHE_SPACE") // It would override the flag.
	plan["context"] = params{"memory-utilization": []float64{0.2}}
	p := newProber(t, plan)

	result := p.launch(t, "context", "--max-seqs", "2").result(t, exitPass)
	checkJSON(t, result, "[simulated,rows.#]", "[false,1]")
	row := result.Get("rows.0")
	t.Logf("row: %s", row.Get("@ugly"))
	checkJSON(t, row, "launches.#.[length,verified,cause]", `[[%d,0,"context_too_long"],[%d,%[2]d]]`, cacheTokens, alone)
	checkJSON(t, row, "[status,max_seqs,configured_len,real_capacity,max_context_1_user,max_context_all_users]",
		`["success",2,%d,%d,%[1]d,%[3]d]`, alone, reported, together)

	// A length counts only by the engine's own usage, in a reply that the evidence keeps.
	records := textOfFile(t, filepath.Join(p.out, "evidence", "context", row.Get("case").String(), "records.jsonl"))
	var longest int64
	for _, trial := range gjson.Get(records, "..#.record.trial").Array() {
		t.Logf("trial: %s", trial.Get("{users,length,counted,held,cause,detail}"))
		if trial.Get("users").Int() == 1 {
			longest = max(longest, gjson.Get(trial.Get("requests.0.reply").String(), "usage.total_tokens").Int())
		}
	}
	if longest != alone {
		t.Errorf("the longest reply on record counts %d tokens, want %d", longest, alone)
	}
}
