package routing

import "testing"

func TestAnAdapterOfOneNameFromAnotherFolderIsOtherWeights(t *testing.T) {
	with := func(source string) *Endpoint {
		return &Endpoint{Engine: genericEngine, Models: []Model{{ID: "base"}, {ID: "tuned", Adapter: true, Source: source}}}
	}
	for source, same := range map[string]bool{"/mnt/sql-march": true, "": true, "/adapters/sql-april": false} {
		first, other := with("/adapters/sql-march"), with(source)
		if first.generatesLike(other, "tuned") != same || !first.generatesLike(other, "") {
			t.Errorf("an adapter from %q is the same: %v", source, !same)
		}
	}
}
