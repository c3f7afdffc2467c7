package maxcontext

import (
	"fmt"
	"slices"

	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/plan"
	"github.com/warmgate/warmgate/probes/internal/session"
	"github.com/warmgate/warmgate/probes/internal/testbed"
)

const maxRows = 10_000

// rowSpec is what one row measures.
type rowSpec struct {
	id string
	rowInfo
	deployment   plan.Deployment
	utilizations []float64       // just 0 where the start line takes none
	replica      testbed.Running // if attached
}

// rowInfo identifies a row, even without its evidence.
type rowInfo struct {
	Family         string `json:"family"` // shared by the rows that differ only in MaxSeqs
	Model          string `json:"model"`
	Engine         string `json:"engine,omitempty"`
	Replica        string `json:"replica,omitempty"`
	TensorParallel int    `json:"tp"`
	MaxSeqs        int    `json:"max_seqs"`
	Deferred       string `json:"deferred,omitempty"`
}

// rowSpecs lists the rows, with the users of each family in rising order.
func rowSpecs(s *session.Session, users []int) (all []rowSpec, err error) {
	if s.Attached() {
		return replicas(s, users), nil
	}
	for _, profile := range s.Plan.Profiles {
		sizes := s.Plan.Context.For(profile)
		if len(users) > 0 {
			sizes.MaxSeqs = users
		}
		if len(all)+len(s.Plan.Engines)*len(sizes.TensorParallel)*len(sizes.MaxSeqs) > maxRows {
			return nil, probes.BadInput("%s: the sweep has more than %d rows", s.Plan.File, maxRows)
		}
		if most := slices.Max(sizes.MaxSeqs); most > plan.MaxUsers {
			return nil, probes.BadInput("%s: the max-seqs of %s is %d, and this probe sends at most %d users", s.Plan.File, profile.ID, most, plan.MaxUsers)
		}
		for _, engine := range s.Plan.Engines {
			for _, profile.TensorParallel = range sizes.TensorParallel {
				for _, profile.MaxSeqs = range sizes.MaxSeqs {
					all = append(all, planned(plan.Deployment{Profile: profile, Engine: engine, Topology: plan.Topology{Converged: 1}}, sizes.MemoryUtilization))
				}
			}
		}
	}
	return all, nil
}

func planned(d plan.Deployment, utilizations []float64) rowSpec {
	p := d.Profile
	c := rowSpec{
		deployment: d, utilizations: utilizations,
		Family: fmt.Sprintf("%s-tp%d", d.ID(), p.TensorParallel), Model: p.Model, Engine: d.Engine.Name,
		TensorParallel: p.TensorParallel, MaxSeqs: p.MaxSeqs, Deferred: p.Deferred,
	}
	c.id = c.caseID()
	if c.sameLine(setting{1, 1}, setting{0.5, 1}) {
		c.utilizations = []float64{0}
	}
	return c
}

func replicas(s *session.Session, users []int) (all []rowSpec) {
	if len(users) == 0 {
		users = []int{1}
	}
	for i, backend := range s.Setup.Config.Backends {
		for _, n := range users {
			c := rowSpec{
				replica: testbed.Running{backend},
				Family:  fmt.Sprint("replica-", i+1), Model: s.Setup.Model, Replica: backend.Name, MaxSeqs: n,
				deployment: plan.Deployment{Profile: s.Plan.Profiles[0], Engine: s.Plan.Engines[0], Topology: plan.Topology{Converged: 1}},
			}
			c.id = c.caseID()
			all = append(all, c)
		}
	}
	return all
}

func (a rowInfo) caseID() string { return fmt.Sprintf("%s-seqs%d", a.Family, a.MaxSeqs) }

func (c rowSpec) with(s setting) plan.Deployment {
	d := c.deployment
	d.Profile.MemoryUtilization, d.Profile.ContextLength = s.Utilization, s.Length
	return d
}

// sameLine reports whether two settings give the same start line, so that a second launch would be a waste.
func (c rowSpec) sameLine(a, b setting) bool {
	first, err := launch.Preview(c.with(a))
	second, _ := launch.Preview(c.with(b))
	return err == nil && slices.Equal(first, second)
}

// newSearch starts at the model's limit, and leaves that to the engine where the start line allows.
func (c rowSpec) newSearch(planDir string) *search {
	s := &search{
		utilizations: c.utilizations, length: c.deployment.Profile.ContextLength, ceiling: c.deployment.Profile.ContextLength,
		limit: configuredLimit(planDir, c.deployment.Profile), fixed: c.sameLine(setting{1, 1}, setting{1, 2}),
	}
	if _, err := launch.Preview(c.with(s.next())); err != nil || s.length > 0 {
		s.length = s.top()
	}
	return s
}

func (c rowSpec) preview(s *session.Session) []string {
	if c.replica != nil {
		return []string{c.replica[0].URL()}
	}
	lines := s.Preview(c.with(c.newSearch(s.Plan.Dir).next()))
	if len(c.utilizations) > 1 && c.Deferred == "" {
		lines = append(lines, fmt.Sprint("backs off to memory utilization ", c.utilizations[1:]))
	}
	return lines
}
