package main

import (
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestQueueCommands(t *testing.T) {
	t.Setenv("HF_HUB_OFFLINE", "1")
	inNewFolder(t, map[string]string{
		"config.json":  `{"model_type":"m","architectures":["New\u001b[31m"]}`,
		"models.csv":   "model;framework;revision\n./;vllm\n./;vllm;v2\norg/a;sglang\norg/b;vllm\n",
		"engine.sh":    `echo "ValueError: The checkpoint has model type ` + "\\`m\\`" + ` but Transformers does not recognize this architecture"; exit 1`,
		"host.yaml":    `{gpus: none, engines: [{kind: vllm, command: [sh, engine.sh, "{port}"]}]}`,
		"catalog.yaml": "gpus: {cpu: {frameworks: [vllm]}}",
	})
	for _, step := range []struct {
		exit       int
		args, says string
	}{
		{2, "add", "give one file"},
		{2, "add host.yaml --framework vllm", "--framework is for lists"},
		{3, "add models.csv --gpu-type cpu --probe ready --max-active 3 --reserved 0", "3 added, 0 already there, 1 refused"},
		{2, "run --plan host.yaml --out models.csv", "--out"},
		{3, "run --plan host.yaml --limit 1", "BLOCKED_UNSUPPORTED_ARCHITECTURE"},
		{0, "blocks", "model_type:m"},
		{0, "prune --catalog catalog.yaml --dry-run", "2 would be cancelled"},
		{0, "prune --catalog catalog.yaml", "2 cancelled"},
		{2, "blocks remove 1 2", "there is no block 2"},
		{0, "blocks remove 1", "1 removed"},
		{0, "retry 2", "1 waiting"},
		{0, "defer 3 --reason \x1b[31m", "1 deferred"},
		{0, "list --state deferred", `\x1b[31m`},
		{2, "list --state gone", "--state"},
		{2, "list --ledger models.csv", "models.csv"},
	} {
		stdout, stderr := probeExits(t, step.exit, "queue "+step.args)
		if said := stdout + stderr; !strings.Contains(said, step.says) || strings.Contains(said, "\x1b") {
			t.Errorf("%q said %q, want %q", step.args, said, step.says)
		}
	}
	tasks, _ := probeExits(t, 0, "queue list --json")
	kit.Equal(t, "states", gjson.Get(tasks, "#.state").Raw, `["done","waiting","deferred"]`)
	saved, err := os.ReadFile("warmgate-results/queue-cleanup.json")
	kit.Must(t, err)
	kit.Equal(t, "the report", gjson.GetBytes(saved, "cancelledTasks.#.taskId").Raw, "[2,3]")
}
