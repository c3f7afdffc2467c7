package result

import "time"

// CleanupSchema names the format and version of a Cleanup.
const CleanupSchema = "warmgate.queue-cleanup/v1"

// The reasons for which a task is cancelled.
const (
	ReasonBlocked    = "known_framework_architecture_incompatible"
	ReasonTooLarge   = "certain_out_of_memory"
	ReasonNotAllowed = "framework_not_in_catalog"
)

// Cleanup is the result of `probe queue prune`. Each scanned task is counted once under the architecture
// rule, and once under the memory rule.
type Cleanup struct {
	Schema   string    `json:"schema"` // empty in another tool's file
	Warmgate string    `json:"warmgateVersion"`
	Written  time.Time `json:"written,omitzero"`
	DryRun   bool      `json:"dryRun"`

	Accounts      int `json:"accounts"`
	ActiveScanned int `json:"activeScanned"`
	UniqueModels  int `json:"uniqueModels"`

	// These have an item for each account, in the order of a task's AccountIndex.
	AccountNames []string `json:"accountNames,omitempty"`
	Limits       []int    `json:"accountCapacityLimits"`
	OldLimits    []int    `json:"oldModelQueueThresholds"`
	// Where accounts differ, these are the greatest.
	RecentDays    int `json:"recentModelDays"`
	ReservedSlots int `json:"recentModelReserveSlots"`

	// A model's age only limits new tasks and never cancels one, so the overflow fields are empty in our files.
	AgeMode          string            `json:"ageCleanupMode"`
	AgeSkipped       AgeSkipped        `json:"agePolicySkipped"`
	AgesKnown        int               `json:"modelAgeMetadataComplete"`
	AgeErrors        map[string]string `json:"modelAgeErrors"`
	OldOverflowCount int               `json:"oldOverflowCount"`
	OldOverflowTasks []PrunedTask      `json:"oldOverflowTasks"`

	ArchitectureOnly    bool                `json:"architectureOnly"`
	BlockCount          int                 `json:"architectureBlockCount"`
	Catalog             map[string][]string `json:"architectureFrameworkCatalog"` // by "GPU|task type"
	CatalogErrors       map[string]string   `json:"architectureFrameworkCatalogErrors"`
	ConfigsKnown        int                 `json:"architectureModelConfigsComplete"`
	ConfigErrors        map[string]string   `json:"architectureModelConfigErrors"`
	ArchitectureSkipped ArchitectureSkipped `json:"architecturePolicySkipped"`
	IncompatibleCount   int                 `json:"architectureIncompatibleCount"`
	IncompatibleTasks   []PrunedTask        `json:"architectureIncompatibleTasks"`

	SizesKnown    int               `json:"repositorySizesComplete"`
	SizeErrors    map[string]string `json:"repositorySizeErrors"`
	MemorySkipped MemorySkipped     `json:"skipped"`
	OOMCount      int               `json:"certainOomCount"`
	OOMTasks      []PrunedTask      `json:"certainOomTasks"`

	NotAllowedError *string      `json:"officialCapabilityCatalogError"`
	NotAllowedCount int          `json:"officialCapabilityInvalidCount"`
	NotAllowedTasks []PrunedTask `json:"officialCapabilityInvalidTasks"`

	// Unless it is a dry run, each candidate was cancelled, had stopped waiting, or no longer met a rule.
	CandidateCount       int               `json:"cleanupCandidateCount"`
	CancelledCount       int               `json:"cancelledCount"`
	CancelledTasks       []PrunedTask      `json:"cancelledTasks"`
	CancelledRecorded    int               `json:"policyCancelledRecorded"`
	NoLongerActiveCount  int               `json:"noLongerActiveCount"`
	NoLongerAppliesCount int               `json:"policyNoLongerAppliesCount"`
	NoLongerAppliesTasks []PrunedTask      `json:"policyNoLongerAppliesTasks"`
	ListingErrors        map[string]string `json:"listingErrors"`
	StopErrors           []any             `json:"stopErrors"`
}

// AgeSkipped says why no task was cancelled for its model's age.
type AgeSkipped struct {
	CleanupDisabled bool   `json:"cleanupDisabled"`
	Reason          string `json:"reason"`
}

// ArchitectureSkipped counts the tasks that the denylist did not cancel, by reason.
type ArchitectureSkipped struct {
	NoMatchingBlock          int `json:"noMatchingBlock"`
	ArchitectureUnknown      int `json:"modelArchitectureUnknown"`
	PartiallyBlocked         int `json:"partiallyBlockedFrameworkSet"`
	CatalogUnknown           int `json:"frameworkCatalogUnknown"`
	RunningProtected         int `json:"runningMatchedProtected"`
	SubmissionContextDiffers int `json:"submissionContextMismatch"`
	SubmissionContextUnknown int `json:"submissionContextUnknown"`
	// FrameworkOpen counts the tasks that name no framework. They are among the others too.
	FrameworkOpen int `json:"frameworkContextUnknown"`
}

// Total leaves out FrameworkOpen.
func (s ArchitectureSkipped) Total() int {
	return s.NoMatchingBlock + s.ArchitectureUnknown + s.PartiallyBlocked + s.CatalogUnknown + s.RunningProtected + s.SubmissionContextDiffers + s.SubmissionContextUnknown
}

// MemorySkipped counts the tasks that the memory rule did not cancel, by reason.
type MemorySkipped struct {
	Fits             int `json:"fitsKnownCapacity"`
	CapacityUnknown  int `json:"gpuCapacityUnknown"`
	SizeUnknown      int `json:"repositorySizeUnknown"`
	RunningProtected int `json:"runningProtected"`
}

// Total is the sum of the counts.
func (s MemorySkipped) Total() int {
	return s.Fits + s.CapacityUnknown + s.SizeUnknown + s.RunningProtected
}

// PrunedTask is a task that met a rule, as it was when it was scanned.
type PrunedTask struct {
	TaskID       int64    `json:"taskId"`
	AccountIndex int      `json:"accountIndex"`
	ModelID      string   `json:"modelId"`
	GPUType      string   `json:"gpuType"`
	Framework    string   `json:"framework"`
	TaskType     string   `json:"taskType"`
	Status       string   `json:"status"`
	Reason       string   `json:"reason"`
	Reasons      []string `json:"cleanupReasons,omitempty"`
	Detail       string   `json:"detail,omitempty"`

	Frameworks    []string  `json:"evaluatedFrameworks,omitempty"`
	MatchScope    string    `json:"architectureMatchScope,omitempty"` // "exact_framework" or "all_catalog_frameworks"
	MatchType     string    `json:"architectureMatchType,omitempty"`
	Signature     string    `json:"architectureSignature,omitempty"`
	Signatures    []string  `json:"architectureSignatures,omitempty"`
	EvidenceCount int       `json:"architectureBlockEvidenceCount,omitzero"`
	BlockExpires  time.Time `json:"architectureBlockExpiresAt,omitzero"`
}

// Outcome is a pass if every scanned task is accounted for, and nothing kept a task from being seen or cancelled.
func (c *Cleanup) Outcome() Outcome {
	switch {
	case c.ArchitectureSkipped.Total()+c.IncompatibleCount != c.ActiveScanned:
		return Fail
	case len(c.ListingErrors)+len(c.StopErrors) > 0:
		return Partial
	}
	return Pass
}
