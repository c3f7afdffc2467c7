package result

import (
	"slices"
	"strings"
)

// Label names a cell, as a Change does: "qwen/vllm/pd-2P1D/exact".
func (c *Cell) Label() string {
	topology := c.Topology
	if c.Shape != "" {
		topology += "-" + c.Shape
	}
	return strings.Join([]string{c.ProfileID, c.Engine, topology, c.Routing}, "/")
}

// Compare lists the cells whose status differs from a baseline's, then those that are gone. It never returns nil.
// Cells match by profile, engine, topology and routing, and by shape where both have one.
func Compare(baseline, now *Qualification) []Change {
	type place struct{ profile, engine, topology, routing string }
	placeOf := func(c *Cell) place { return place{c.ProfileID, c.Engine, c.Topology, c.Routing} }
	earlier := map[place][]*Cell{}
	for i := range baseline.Rows {
		cell := &baseline.Rows[i]
		earlier[placeOf(cell)] = append(earlier[placeOf(cell)], cell)
	}

	changes := []Change{}
	matched := map[*Cell]bool{}
	for _, cell := range now.Rows {
		matches := slices.DeleteFunc(slices.Clone(earlier[placeOf(&cell)]), func(old *Cell) bool {
			return old.Shape != "" && cell.Shape != "" && old.Shape != cell.Shape
		})
		if len(matches) == 0 {
			changes = append(changes, Change{Cell: cell.Label(), After: cell.Status})
		}
		for _, old := range matches {
			matched[old] = true
			if old.Status != cell.Status {
				changes = append(changes, Change{cell.Label(), old.Status, cell.Status, worse(OutcomeOf(old.Status), OutcomeOf(cell.Status))})
			}
		}
	}
	for i := range baseline.Rows {
		if old := &baseline.Rows[i]; !matched[old] {
			changes = append(changes, Change{Cell: old.Label(), Before: old.Status, Regression: OutcomeOf(old.Status) == Pass})
		}
	}
	return changes
}

func worse(before, after Outcome) bool {
	return before != after && (before == Pass || after == Fail || before == Partial && after == Blocked)
}
