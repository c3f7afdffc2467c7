package admin

import (
	"time"

	"github.com/warmgate/warmgate/internal/config"
)

// Lookup is one look-up's part of Status.
type Lookup struct {
	Lookup string      `json:"lookup"`
	Role   config.Role `json:"role"`
	Up     bool        `json:"up"`
	Reason string      `json:"reason"` // why it is not up
	Since  time.Time   `json:"since"`  // when Up or Reason last changed
	// Replicas counts those that it gives the fleet, which while it is down are its last good list.
	Replicas int `json:"replicas"`
	// NotReady counts the pods that are left out until Kubernetes calls them ready.
	NotReady int `json:"not_ready"`
}
