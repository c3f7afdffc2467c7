package pd

import (
	"strings"
	"testing"
)

var (
	snapshot = "/hub/models--Org--Llama-3/snapshots/" + strings.Repeat("a", 40)

	sources = []struct {
		a, b string
		same bool
	}{
		{"org/llama-3", "Org/Llama-3", true},
		{"org/llama-3", "/models/Llama-3/", true},
		{"org/llama-3", "s3://bucket/llama-3", true},
		{"org/llama-3", snapshot, true},
		{"./llama-3", snapshot + "/", true},
		{"/mnt/run-a/checkpoint-500", "/data/run-a/checkpoint-500", true},
		{"/model", "/model", true},
		{"", "org/llama-3", true},
		{"org/llama-3", "other/llama-3", false},
		{"other/llama-3", snapshot, false},
		{"org/llama-3", "/models/llama-3-tuned", false},
		{"/mnt/run-a/checkpoint-500", "/mnt/run-b/checkpoint-500", false},
		{"/mnt/run-a/global_step_20/actor/huggingface", "/mnt/run-a/global_step_40/actor/huggingface", false},
		{"/models/llama/v1", "/models/qwen/v1", false},
		{"/models/llama/fp8", "/models/qwen/fp8", false},
		{"org/model", "other/model", false},
		{"/model", "/mnt/models", false},
	}
)

func sameWeights(a, b string) bool {
	return Compare(&Layout{Weights: WeightsAt(a)}, &Layout{Weights: WeightsAt(b)}) == NoMismatch
}

func TestWeightsGoByTheModelsNameWhereverItIsKept(t *testing.T) {
	for _, test := range sources {
		if same := sameWeights(test.a, test.b); same != test.same {
			t.Errorf("%q and %q are the same: %v", test.a, test.b, same)
		}
	}
}

func FuzzWeightsMatchThemselvesAndInEitherOrder(f *testing.F) {
	for _, test := range sources {
		f.Add(test.a, test.b)
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		if !sameWeights(a, a) || sameWeights(a, b) != sameWeights(b, a) {
			t.Errorf("%q and %q", a, b)
		}
	})
}
