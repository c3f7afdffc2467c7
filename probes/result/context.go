package result

import "time"

// ContextSchema names the format and version of a Context.
const ContextSchema = "warmgate.context/v1"

// The statuses of a ContextRow.
const (
	ContextSuccess  = "success"
	ContextFail     = "fail"
	ContextPartial  = "partial" // some length was verified, but the search did not finish
	ContextBlocked  = "blocked"
	ContextDeferred = "deferred"
)

// Context is the result of `probe context`. Another tool's file is its rows alone.
type Context struct {
	Schema    string    `json:"schema"` // empty in another tool's file
	Warmgate  string    `json:"warmgate_version"`
	Written   time.Time `json:"written,omitzero"`
	Simulated bool      `json:"simulated"`

	Rows     []ContextRow `json:"rows"`
	Attempts []Attempt    `json:"attempts,omitempty"`
	Limits   []string     `json:"limits"`
}

// ContextRow is one configuration of one model. Lengths are in the engine's tokens, and include the answer.
type ContextRow struct {
	Model          string `json:"model"`
	TensorParallel int    `json:"tp"`
	Utilization    string `json:"util"` // the one that worked, such as "0.98"
	MaxSeqs        int    `json:"max_seqs"`
	ModelLimit     int    `json:"model_limit"`
	ConfiguredLen  int    `json:"configured_len"`
	RealCapacity   int    `json:"real_capacity"` // the KV cache, as the engine reports it
	Status         string `json:"status"`
	Error          string `json:"error"` // empty on success, in our files
	MaxContext     int    `json:"max_context_1_user,omitzero"`

	// The rest is in our files only.

	// MaxContextAll is the length that MaxSeqs users were shown to hold at once. Nil is unknown.
	MaxContextAll *int            `json:"max_context_all_users,omitzero"`
	LimitedBy     string          `json:"limited_by,omitempty"` // what prevents a longer MaxContext
	Engine        string          `json:"engine,omitempty"`     // its name in the plan, or the kind of an attached one
	Replica       string          `json:"replica,omitempty"`    // if attached
	Cause         string          `json:"cause,omitempty"`
	NextStep      string          `json:"next_step,omitempty"`
	Subject       *Subject        `json:"subject,omitzero"`
	Case          string          `json:"case,omitempty"` // its attempt, and that attempt's folder under evidence/context/
	Launches      []ContextLaunch `json:"launches,omitempty"`
}

// ContextLaunch is one start of an engine in the search, and its result.
type ContextLaunch struct {
	Utilization float64 `json:"util,omitzero"`
	Length      int     `json:"length"` // 0 left it to the engine
	Verified    int     `json:"verified"`
	Cause       string  `json:"cause,omitempty"`
	Detail      string  `json:"detail,omitempty"`
}

// Outcome is the class of a row's status.
func (r ContextRow) Outcome() Outcome {
	if r.Status == ContextSuccess {
		return Pass
	}
	return OutcomeOf(r.Status)
}

// Outcome sums up the rows.
func (c *Context) Outcome() Outcome {
	var all []Outcome
	for _, row := range c.Rows {
		all = append(all, row.Outcome())
	}
	return Overall(all...)
}
