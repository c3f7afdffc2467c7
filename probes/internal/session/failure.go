package session

import (
	"fmt"

	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/testbed"
)

// Advice is what a failed launch means for a row.
type Advice struct{ Status, Reason, NextStep string }

var adviceByCause = map[launch.Cause]Advice{
	launch.OutOfMemory:             {"BLOCKED_OUT_OF_MEMORY", "out of memory", "raise tensor-parallel, lower memory-utilization or max-seqs, or free the GPUs"},
	launch.ContextTooLong:          {"BLOCKED_CONTEXT_TOO_LONG", "the context is too long", "lower the profile's context-length"},
	launch.UnsupportedArchitecture: {"BLOCKED_UNSUPPORTED_ARCHITECTURE", "the engine does not know the architecture", "try a newer build of the engine, or another engine"},
	launch.GatedModel:              {"BLOCKED_MODEL_ACCESS", "the hub refused the model", "accept its terms on the hub, and set HF_TOKEN"},
	launch.MissingModel:            {"BLOCKED_MODEL_MISSING", "the model was not found", "check the profile's model and revision"},
	launch.RemoteCode:              {"BLOCKED_REMOTE_CODE", "the model needs its own code", "read that code, then set the profile's trust-remote-code"},
	launch.MissingProgram:          {"BLOCKED_IMAGE_STORAGE", "the engine's program is missing", "install it, or set the engine's program"},
	launch.MissingImage:            {"BLOCKED_IMAGE_STORAGE", "the engine's image is missing", "pull it, or correct the engine's image"},
	launch.DiskFull:                {"BLOCKED_IMAGE_STORAGE", "the disk is full", "free some space"},
	launch.TooFewGPUs:              {"BLOCKED_TOO_FEW_GPUS", "too few GPUs", "give the plan more gpus, or a smaller topology"},
	launch.UnsupportedTopology:     {"BLOCKED_TOPOLOGY", "the engine cannot run this topology", "take it out of the plan"},
	launch.TimedOut:                {"FAIL_OR_BLOCKED_LAUNCH", "the engine was not ready in time", "read its log in the evidence, or raise the plan's launch timeout"},
	launch.BadStartLine:            {"BLOCKED_START_LINE", "the start line cannot work", "correct the engine in the plan"},
	testbed.NotReady:               {"BLOCKED_NOT_READY", "an engine is not ready", "check its address, key and model, or give it a longer --ready-timeout"},
}

// Advise returns a row's status, reason and next step for a failed launch.
func Advise(f *launch.Failure) Advice {
	a, known := adviceByCause[f.Cause]
	if !known {
		a = Advice{"FAIL_OR_BLOCKED_LAUNCH", "the engine did not start", "read its log in the evidence"}
	}
	a.Reason += ": " + f.Error()
	if f.SuggestedLength > 0 {
		a.NextStep += fmt.Sprintf(" (the engine suggests %d)", f.SuggestedLength)
	}
	return a
}

// Deferral is the advice for a profile that the user put off.
func Deferral(why string) Advice {
	return Advice{"DEFERRED_USER", "put off by the user: " + why, "take `deferred` out of the profile to run it"}
}
