package admin

import "github.com/warmgate/warmgate/metrics"

// Tenant is one tenant's part of Status.
type Tenant struct {
	Name     string   `json:"name"` // empty for requests with neither a key nor a tenant header
	Priority string   `json:"priority"`
	Weight   float64  `json:"weight"`
	Cache    string   `json:"cache"`  // the group whose cache it shares, or empty
	Models   []string `json:"models"` // empty if it may use all
	// Unserved lists those of its models that no replica has.
	Unserved []string `json:"unserved_models"`

	// A limit that the tenant does not have is null.
	RPM         *Limit `json:"rpm"`
	TPM         *Limit `json:"tpm"`
	MaxInFlight *Limit `json:"max_in_flight"`

	// The rest is this router's own.
	InFlight int `json:"in_flight"`
	Waiting  int `json:"waiting"`
	metrics.TenantTotals
}

// Limit is one of a tenant's limits, and what counts against it now on all routers.
type Limit struct {
	Limit int `json:"limit"`
	Used  int `json:"used"`
}
