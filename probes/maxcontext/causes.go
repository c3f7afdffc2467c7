package maxcontext

import (
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/session"
	"github.com/warmgate/warmgate/probes/result"
)

// Why a trial did not count.
const (
	refused   launch.Cause = "refused"
	truncated launch.Cause = "truncated"
	badAnswer launch.Cause = "bad_answer"
	noUsage   launch.Cause = "no_usage"
	busy      launch.Cause = "busy"
	tooSlow   launch.Cause = "request_timed_out"
	cutOff    launch.Cause = "connection_lost"
	died      launch.Cause = "died_under_request"
	inTurn    launch.Cause = "served_in_turn"
	preempted launch.Cause = "preempted"
	tooBrief  launch.Cause = "answers_too_brief"
)

// Why a row has no whole answer.
const (
	tooManyLaunches launch.Cause = "too_many_launches"
	interrupted     launch.Cause = "interrupted"
	altered         launch.Cause = "evidence_altered"
	otherModel      launch.Cause = "other_model"
)

const readLog = "read the engine's log"

var nextSteps = map[launch.Cause]string{
	refused:         "check the profile's extra-body, and that the model has a chat template",
	truncated:       "turn off the engine's truncation",
	badAnswer:       "run probe qualify on it",
	noUsage:         "use an engine that reports usage",
	busy:            "take other traffic off it",
	tooSlow:         "raise --request-timeout",
	cutOff:          readLog,
	died:            readLog + "; lower its memory utilization, or give an attached one a longer --ready-timeout",
	inTurn:          "check the engine's limit on sequences, or lower max-seqs",
	preempted:       "lower max-seqs",
	tooBrief:        "check the engine's limit on sequences, and that it streams and heeds ignore_eos",
	tooManyLaunches: "set the profile's context-length near the length found",
	interrupted:     "run the same command again",
	altered:         "restore that file, or run the same command again",
	otherModel:      "check --model",
}

// explain gives a row the status, cause and advice for a failure.
func explain(row *result.ContextRow, f *launch.Failure) {
	row.Status, row.Cause, row.Error = result.ContextFail, string(f.Cause), f.Detail
	step, ours := nextSteps[f.Cause]
	row.NextStep = step
	if !ours {
		advice := session.Advise(f)
		row.Status, row.Error, row.NextStep = string(result.OutcomeOf(advice.Status)), advice.Reason, advice.NextStep
	}
	switch {
	case row.MaxContext > 0:
		row.Status = result.ContextPartial
	case f.Cause == interrupted || f.Cause == otherModel:
		row.Status = result.ContextBlocked
	}
}
