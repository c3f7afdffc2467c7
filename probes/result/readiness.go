package result

import "time"

// ReadinessSchema names the format and version of a Readiness.
const ReadinessSchema = "warmgate.readiness/v1"

// Readiness is the result of `probe ready`.
type Readiness struct {
	Schema    string    `json:"schema"` // empty in another tool's file
	Warmgate  string    `json:"warmgate_version"`
	Written   time.Time `json:"written,omitzero"`
	Simulated bool      `json:"simulated"`

	Passed      bool `json:"passed"`
	Interrupted bool `json:"interrupted,omitzero"`
	// Status is a status word such as PASS_READY_AND_GENERATING. Other tools' files have only Passed.
	Status   string    `json:"status"`
	Replicas []Replica `json:"replicas"`
	// DistinctGPUs is nil where the replicas' GPUs cannot be seen.
	DistinctGPUs *int         `json:"distinct_gpus"`
	Differences  []Difference `json:"differences"`
	Gates        []Gate       `json:"gates"`
	Limits       []string     `json:"limits"`
}

// Replica is what one engine reported about itself.
type Replica struct {
	Replica  int    `json:"replica"`
	Case     string `json:"case,omitempty"`
	Name     string `json:"name,omitempty"`
	URL      string `json:"url,omitempty"`
	Role     string `json:"role,omitempty"`
	Engine   string `json:"engine,omitempty"`
	Model    string `json:"model"`
	Revision string `json:"revision"` // empty if the engine does not say
	// Config holds the settings read back, "version" among them.
	Config map[string]any `json:"config"`

	StartedSeconds float64  `json:"started_seconds_since_script,omitzero"` // unknown in another tool's file
	ReadySeconds   *float64 `json:"ready_seconds_since_script"`            // nil if it never became ready
	// Generation has a gate each for JSON and SSE. It is empty if none was tried.
	Generation []Gate   `json:"generation,omitempty"`
	GPUs       []string `json:"gpu_uuids,omitempty"`
	Error      string   `json:"error,omitempty"`
}

// Difference is a setting on which replicas disagree with each other or with the plan.
type Difference struct {
	Case    string         `json:"case,omitempty"`
	Setting string         `json:"setting"`
	Planned any            `json:"planned,omitzero"`
	Values  map[string]any `json:"values"` // by replica name
}

// Outcome follows the status word, or Passed where there is none.
func (r *Readiness) Outcome() Outcome {
	switch {
	case OutcomeOf(r.Status) != "":
		return OutcomeOf(r.Status)
	case r.Passed:
		return Pass
	default:
		return Fail
	}
}
