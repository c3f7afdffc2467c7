package admin

import (
	"time"

	"github.com/warmgate/warmgate/internal/cluster"
)

// Cluster is the routers that this one gossips with.
type Cluster struct {
	Members []Member `json:"members"` // this router first
	// JoinError says why an address of --join gave no member at the last try.
	JoinError string `json:"join_error"`
	Encrypted bool   `json:"encrypted"`
}

// The states of a member.
const (
	Alive  = cluster.Alive
	Silent = cluster.Silent
	Lost   = cluster.Lost
)

// Member is one router.
type Member struct {
	Name    string     `json:"name"`
	Address string     `json:"address"`
	Version string     `json:"version"`
	State   string     `json:"state"`
	Heard   *time.Time `json:"heard"` // null for this router, and for one that has not spoken
	// InSync says that it knows of the same added and drained replicas.
	InSync   bool `json:"in_sync"`
	Hears    bool `json:"hears"` // this router's reports reach it
	InFlight int  `json:"in_flight"`
	Reading  int  `json:"reading"` // TensorRT-LLM replicas whose events it passes on
}
