package plan

import (
	"crypto/sha256"
	"encoding/json/v2"
	"fmt"
	"strconv"
	"strings"
)

// The topologies that "converged" and "pd" stand for: the smallest in which routing has a choice.
var (
	Converged     = Topology{Converged: 2}
	Disaggregated = Topology{Prefills: 2, Decoders: 1}
)

// Kind is "converged" or "pd".
func (t Topology) Kind() string {
	if t.Converged > 0 {
		return "converged"
	}
	return "pd"
}

// Shape is "2" or "2P1D".
func (t Topology) Shape() string {
	if t.Converged > 0 {
		return strconv.Itoa(t.Converged)
	}
	return fmt.Sprintf("%dP%dD", t.Prefills, t.Decoders)
}

// Workers is the number of engines that t takes.
func (t Topology) Workers() int { return t.Converged + t.Prefills + t.Decoders }

// Deployment is one set of engines to start.
type Deployment struct {
	Profile  Profile
	Engine   Engine
	Topology Topology
}

// Deployments lists profile × engine × topology.
func (p *Plan) Deployments() (all []Deployment) {
	for _, profile := range p.Profiles {
		for _, engine := range p.Engines {
			for _, topology := range p.Topologies {
				all = append(all, Deployment{profile, engine, topology})
			}
		}
	}
	return all
}

// ID is safe as a file name: "vllm-cv-qwen3", "vllm-pd-qwen3" or, for other shapes, "vllm-cv4-qwen3" and "vllm-3p2d-qwen3".
func (d Deployment) ID() string {
	var topology string
	switch t := d.Topology; {
	case t == Converged:
		topology = "cv"
	case t == Disaggregated:
		topology = "pd"
	case t.Converged > 0:
		topology = "cv" + t.Shape()
	default:
		topology = strings.ToLower(t.Shape())
	}
	return d.Engine.Name + "-" + topology + "-" + d.Profile.ID
}

// Digest is a hash of d and of any further values.
func (d Deployment) Digest(further ...any) string {
	encoded, _ := json.Marshal([]any{d, further}, json.Deterministic(true)) // Every field of a checked plan can be encoded.
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}
