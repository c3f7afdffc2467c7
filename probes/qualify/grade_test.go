package qualify

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/internal/evidence"
	"github.com/warmgate/warmgate/probes/result"
)

func frozenRecords(t *testing.T) []record {
	records, err := evidence.Read[record](filepath.Join(frozen(t), frozenFolder))
	kit.Must(t, err)
	return records
}

// gradeWithout grades the exact cell of what is left.
func gradeWithout(records []record, dropped func(record) bool) result.Cell {
	return newCellEvidence(*records[0].About, exact, slices.DeleteFunc(slices.Clone(records), dropped)).grade()
}

func TestNoPassWithoutEachKindOfRecord(t *testing.T) {
	t.Parallel()
	records := frozenRecords(t)
	kinds := map[string]func(record) bool{
		"fleet":                   func(r record) bool { return r.Fleet != nil },
		"receipts":                func(r record) bool { return r.Receipt != nil },
		"router at first":         func(r record) bool { return r.Router != nil && !r.Router.AfterOutage },
		"router after the outage": func(r record) bool { return r.Router != nil && r.Router.AfterOutage },
	}
	for _, p := range []phase{native, warmUp, cold, mainPhase, negative, survivor, reseed, recovery, cancel, cut} {
		kinds[string(p)] = func(r record) bool { return r.Request != nil && r.Request.Phase == p }
	}
	for _, moment := range []string{beforeMain, afterMain, beforeCancel, afterCancel, afterIdle} {
		kinds[moment] = func(r record) bool { return r.Sample != nil && r.Sample.Moment == moment }
	}
	expectRow(t, gradeWithout(records, func(record) bool { return false }), passSplit, "")
	for name, dropped := range kinds {
		if row := gradeWithout(records, dropped); result.OutcomeOf(row.Status) == result.Pass {
			t.Errorf("without %s: %s", name, row.Status)
		}
	}
}

func TestThinEvidenceIsGradedAndExplained(t *testing.T) {
	t.Parallel()
	records, random := frozenRecords(t), rand.New(rand.NewPCG(1, 2))
	for round := range 15 {
		row := gradeWithout(records, func(r record) bool { return r.Fleet == nil && random.IntN(20) < 5+round })
		kit.Equal(t, fmt.Sprint("round ", round, ": ", row.Status, " is a miss, and says why"), row.Reason != "" && row.NextStep != "", true)
	}
	// Records that have nothing in them.
	hollow := []record{records[0], {Fleet: &fleet{Workers: []worker{{}, {Role: "decode"}}}}, {Router: &routerState{Replicas: []replicaState{{}}}}, {Sample: &sample{}}}
	hollow = append(hollow, records[slices.IndexFunc(records, func(r record) bool { return r.Request != nil })])
	for _, p := range []phase{warmUp, cold, mainPhase, negative, survivor, reseed, recovery, cancel, cut} {
		hollow = append(hollow, record{Request: &request{Phase: p}})
	}
	for n := range hollow {
		row := gradeWithout(hollow[:n+1], func(record) bool { return false })
		kit.Equal(t, fmt.Sprint(n+1, " hollow records: ", row.Status, " is a miss, and says why"), row.Reason != "" && row.NextStep != "", true)
	}
}

func TestEnginesThatCannotBeStoppedFailTheirCell(t *testing.T) {
	t.Parallel()
	records := append(frozenRecords(t), record{Teardown: &teardown{Error: "a still listens"}})
	expectRow(t, gradeWithout(records, func(record) bool { return false }), "FAIL_TEARDOWN", "a still listens")
}
