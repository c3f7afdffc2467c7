package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/probes/result"
)

func cellFields(q *result.Qualification) func(result.Cell) []field {
	all := q.Simulated && !slices.ContainsFunc(q.Rows, func(c result.Cell) bool { return c.Simulated })
	return func(c result.Cell) []field {
		return []field{
			{"simulated", all || c.Simulated},
			{"profile", c.ProfileID},
			{"model", c.Model},
			{"revision", c.Revision},
			{"engine", c.Engine},
			{"engine_version", cmp.Or(c.EngineVersion, q.EngineVersions[c.Engine])},
			{"topology", c.Topology},
			{"shape", c.Shape},
			{"routing", c.Routing},
			{"hardware", list(c.Hardware)},
			{"outcome", result.OutcomeOf(c.Status)},
			{"status", c.Status},
			{"cause", c.Cause},
			{"reason", c.Reason},
			{"next_step", c.NextStep},
			{"main_phase_offered", c.MainPhaseOffered},
			{"main_phase_normal", c.MainPhaseNormal},
			{"main_phase_transfers", c.MainPhaseTransfers},
			{"gpu_returned", c.GPUReturned},
			{"case", c.Case},
		}
	}
}

func replicaFields(all *result.Readiness) func(result.Replica) []field {
	return func(r result.Replica) []field {
		started := &r.StartedSeconds
		if !result.Ours(all.Schema) {
			started = nonZero(r.StartedSeconds)
		}
		return []field{
			{"simulated", all.Simulated},
			{"replica", replicaName(&r)},
			{"url", r.URL},
			{"role", r.Role},
			{"engine", r.Engine},
			{"model", r.Model},
			{"revision", r.Revision},
			{"outcome", replicaFinding(&r).Outcome},
			{"started_seconds", started},
			{"ready_seconds", r.ReadySeconds},
			{"generation", generationOf(&r).Text},
			{"gpu_uuids", list(r.GPUs)},
			{"error", r.Error},
		}
	}
}

func contextFields(c *result.Context) func(result.ContextRow) []field {
	return func(r result.ContextRow) []field {
		row, s := contextRow{ContextRow: &r}, cmp.Or(r.Subject, &result.Subject{})
		return []field{
			{"simulated", c.Simulated || s.Simulated},
			{"model", r.Model},
			{"tp", nonZero(r.TensorParallel)},
			{"util", r.Utilization},
			{"max_seqs", nonZero(r.MaxSeqs)},
			{"model_limit", nonZero(r.ModelLimit)},
			{"configured_len", nonZero(r.ConfiguredLen)},
			{"real_capacity", nonZero(r.RealCapacity)},
			{"status", r.Status},
			{"error", row.failure()},
			{"max_context_1_user", nonZero(r.MaxContext)},
			{"max_context_all_users", r.MaxContextAll},
			{"verified", result.Ours(c.Schema) && r.MaxContext > 0},
			{"short_by", nonZero(row.shortfall())},
			{"limited_by", r.LimitedBy},
			{"cause", r.Cause},
			{"replica", r.Replica},
			{"engine", cmp.Or(r.Engine, s.Engine)},
			{"engine_version", s.EngineVersion},
			{"revision", s.Revision},
			{"hardware", list(s.Hardware)},
		}
	}
}

func list(texts []string) string { return strings.Join(texts, ", ") }
