package maxcontext

import (
	"cmp"

	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/result"
)

// record is one line of evidence, with one field set. A row has a Begin, its launches, and an End.
type record struct {
	Begin   *begin      `json:"begin,omitzero"`
	Launch  *setting    `json:"launch,omitzero"`
	Engine  *engineInfo `json:"engine,omitzero"`
	Trial   *trial      `json:"trial,omitzero"`
	Stopped *ending     `json:"stopped,omitzero"` // of a launch
	End     *ending     `json:"end,omitzero"`
}

type begin struct {
	ModelLimit int    `json:"model_limit"`    // as known beforehand
	Seed       string `json:"seed,omitempty"` // the attempt that it starts from
	SeedLimit  string `json:"seed_limited_by,omitempty"`
	Fixed      bool   `json:"fixed,omitzero"`   // the length is not the probe's to set
	Ceiling    int    `json:"ceiling,omitzero"` // the profile's
}

type ending struct {
	Failure *launch.Failure `json:"failure,omitzero"`
}

// engineInfo is what a running engine reports about itself. A size that it does not report is 0.
type engineInfo struct {
	Subject   result.Subject `json:"subject"`
	Command   []string       `json:"command,omitempty"`
	Length    int            `json:"length"`
	Capacity  int            `json:"capacity"` // of each rank
	Ranks     int            `json:"ranks"`
	BlockSize int            `json:"block_size"`
}

// precision is how exactly a length is searched for: to one block, unless blocks are tiny or unknown.
func (e *engineInfo) precision() int { return max(e.BlockSize, 16) }

// outcome is what the records say of one launch.
type outcome struct {
	setting
	engine  *engineInfo // nil if it never served
	stopped bool
	failure *launch.Failure

	verified, reached int // by one user: as counted, and as aimed at
	crashesAt         int // the last length that failed for one user; 0 once several users were tried
	bound             *trial
	passed, held      int // by all users
}

func (o *outcome) add(r record) {
	switch t := r.Trial; {
	case r.Engine != nil:
		o.engine = r.Engine
	case r.Stopped != nil:
		o.stopped, o.failure = true, r.Stopped.Failure
	case t == nil:
	case t.Users > 1:
		o.crashesAt = 0
		o.held = max(o.held, t.Held)
		if t.Cause == "" {
			o.passed = max(o.passed, t.Counted)
			if t.FitsCapacity {
				o.held = max(o.held, t.Counted)
			}
		}
	case t.Cause == "":
		o.verified, o.reached = max(o.verified, t.Counted), max(o.reached, t.Length)
	default:
		o.crashesAt = t.Length
		o.bound = t
	}
}

// length is the one that the engine ran with, or 0 if unknown.
func (o *outcome) length() int { return cmp.Or(o.engine.Length, o.Length) }

// multiUserLength is the length that all users were shown to hold at once. A pass alone would overstate it, since
// users that start one after another also end one after another.
func (o *outcome) multiUserLength() int { return min(o.passed, o.held) }

// bounds lets a later row skip the search for one user, which might crash the engine again.
func (o *outcome) bounds() knownBounds { return knownBounds{safe: o.reached, crashesAt: o.reached + 1} }

func (o *outcome) clean() bool { return o.stopped && o.failure == nil }
