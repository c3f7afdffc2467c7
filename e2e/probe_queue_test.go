//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestProbeQueueVLLM(t *testing.T) {
	const (
		architecture = "InventedForCausalLM"
		signature    = "architectures:" + architecture
	)
	p := newProber(t, vllmPlan(t))
	queue := func(exit int, args ...string) gjson.Result {
		t.Helper()
		return p.start(t, "queue", args...).result(t, exit)
	}
	// All three have the model_type llama, so the block must be narrower than that.
	invented, sibling, known := modelWithArchitecture(t, architecture), modelWithArchitecture(t, architecture), installed(t, "model")
	list := filepath.Join(p.dir, "models.txt")
	must(t, os.WriteFile(list, []byte(invented+"\n"+sibling+"\n"+known+"\n"), 0o600))
	queue(exitPass, "add", list, "--probe", "ready", "--framework", vllm.kind, "--gpu-type", "cpu")
	checkJSON(t, queue(exitPass, "prune", "--out", p.out), "[activeScanned,cancelledCount]", "[3,0]")

	queue(exitCouldNotTell, "run", "--plan", p.plan, "--out", p.out, "--limit", "1")
	blocks := queue(exitPass, "blocks", "list")
	t.Logf("blocks: %s", blocks.Get("@ugly"))
	checkJSON(t, blocks, "#.[gpu_type,framework,signature,model,evidence_count]", `[["cpu","vllm",%q,%q,1]]`, signature, invented)
	log, said := filepath.Join(blocks.Get("0.logs").String(), "a.log"), blocks.Get("0.detail").String()
	if !strings.Contains(said, architecture) || !strings.Contains(textOfFile(t, log), strings.TrimSuffix(said, "…")) {
		t.Errorf("want words of %s that name the architecture, have %q", log, said)
	}

	checkJSON(t, queue(exitPass, "prune", "--out", p.out),
		"[activeScanned,architecturePolicySkipped.noMatchingBlock,cancelledTasks.#.[modelId,architectureSignature]]",
		`[2,1,[[%q,%q]]]`, sibling, signature)
	tasks := queue(exitPass, "list")
	checkJSON(t, tasks, "#.[model,state,claims]", `[[%q,"done",1],[%q,"cancelled",0],[%q,"waiting",0]]`, invented, sibling, known)
	checkJSON(t, tasks, "0.status", `"BLOCKED_UNSUPPORTED_ARCHITECTURE"`)
	if launched, _ := filepath.Glob(filepath.Join(p.out, "tasks", "*")); len(launched) != 1 {
		t.Errorf("want the results of one task, have %q", launched)
	}
}

// modelWithArchitecture makes a folder of the real model's files, whose config.json names another class.
func modelWithArchitecture(t *testing.T, architecture string) string {
	t.Helper()
	source, dir := installed(t, "model"), t.TempDir()
	entries, err := os.ReadDir(source)
	must(t, err)
	for _, entry := range entries {
		from, to := filepath.Join(source, entry.Name()), filepath.Join(dir, entry.Name())
		if entry.Name() == "config.json" {
			must(t, os.WriteFile(to, []byte(strings.ReplaceAll(textOfFile(t, from), "LlamaForCausalLM", architecture)), 0o600))
		} else {
			must(t, os.Symlink(from, to))
		}
	}
	return dir
}

// checkJSON compares what a gjson path selects with compact JSON.
func checkJSON(t *testing.T, in gjson.Result, path, format string, args ...any) {
	t.Helper()
	if have, want := in.Get(path).Get("@ugly").Raw, fmt.Sprintf(format, args...); have != want {
		t.Errorf("%s is %s, want %s", path, have, want)
	}
}
