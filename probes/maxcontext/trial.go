package maxcontext

import (
	"fmt"

	"github.com/warmgate/warmgate/probes/internal/client"
	"github.com/warmgate/warmgate/probes/internal/evidence"
	"github.com/warmgate/warmgate/probes/internal/launch"
)

// trial is one length, sent by some users at once.
type trial struct {
	Users   int `json:"users"`
	Length  int `json:"length"`  // that was aimed at
	Counted int `json:"counted"` // the engine's count of the shortest prompt with its answer
	// Held is how many tokens of each user were in the cache at one moment. FitsCapacity says that the reported
	// capacity has room for the whole length.
	Held         int  `json:"held,omitzero"`
	FitsCapacity bool `json:"vouched,omitzero"`

	Cause    launch.Cause `json:"cause,omitempty"` // empty for a pass
	Detail   string       `json:"detail,omitempty"`
	Requests []request    `json:"requests"`
}

// request is the record of one request. It leaves out the body, which is megabytes of filler.
type request struct {
	ID        string       `json:"id"`
	SHA256    string       `json:"sha256"`
	Predicted int          `json:"predicted_prompt_tokens"`
	MaxTokens int          `json:"max_tokens"`
	Status    int          `json:"status"`
	Usage     client.Usage `json:"usage"`
	Reply     evidence.Raw `json:"reply,omitzero"`            // unless it is a stream
	Arrivals  []int64      `json:"arrivals_micros,omitempty"` // of a stream's pieces of text, since the trial began
}

// disruptive reports whether repeating the trial might harm the engine, or take long.
func (t trial) disruptive() bool { return t.Cause == died || t.Cause == cutOff || t.Cause == tooSlow }

// inconclusive reports whether t failed because of the probe's time-out or other traffic, and not a limit of the
// engine.
func (t trial) inconclusive() bool { return t.Cause == tooSlow || t.Cause == busy }

func (t trial) failure() error { return &launch.Failure{Cause: t.Cause, Detail: t.Detail} }

func (t trial) String() string {
	switch {
	case t.Length == 0:
		return "a short prompt"
	case t.Users == 1:
		return fmt.Sprintf("%d tokens", t.Length)
	}
	return fmt.Sprintf("%d tokens from each of %d users", t.Length, t.Users)
}
