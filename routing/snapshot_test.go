package routing

import (
	"fmt"
	"testing"
)

func TestSnapshotGivesAllThatIsKeptInBoundedPages(t *testing.T) {
	const kept, made = 50_000, 70_000
	from, to := New(Options{MaxResponses: kept}), New(Options{MaxResponses: kept})
	var delta Delta
	for i := range made {
		delta.Responses = append(delta.Responses, StoredResponse{ID: fmt.Sprint("resp_", i), URL: "http://gpu1:8000", Model: "m", Key: "k", Made: int64(i)})
		delta.Sessions = append(delta.Sessions, SessionMove{Key: uint64(i + 1), To: RankID{URL: "http://gpu1:8000"}, Moved: 2})
	}
	from.Apply(delta)
	to.Apply(Delta{Responses: []StoredResponse{{ID: "its own", Made: made}}, Sessions: []SessionMove{{1, RankID{URL: "older"}, 1, 0}, {2, RankID{URL: "newer"}, 3, 0}}})
	for page := range from.Snapshot() {
		if size := page.Size(); size > pageSize*9/8 {
			t.Errorf("a page of %d bytes", size)
		}
		to.Apply(page)
	}
	if responses, sessions := len(to.responses.byID.entries), len(to.sessions.entries); responses != kept || sessions != made {
		t.Errorf("%d responses and %d sessions", responses, sessions)
	}
	for id, want := range map[string]bool{"resp_20000": false, "resp_20001": true, "resp_69999": true, "its own": true} {
		if _, known := to.responses.find(id, "", epoch); known != want {
			t.Errorf("%s: known is %t", id, known)
		}
	}
	if first, second := to.sessions.entries[1].value.rank.URL, to.sessions.entries[2].value.rank.URL; first != "http://gpu1:8000" || second != "newer" {
		t.Errorf("the sessions are at %s and %s", first, second)
	}
}

func TestDeltaIsBoundedAndCostsALoneRouterNothing(t *testing.T) {
	r := New(Options{MaxResponses: 1})
	for _, want := range []struct{ prompts, sessions, dropped int }{{0, 0, 0}, {maxDeltaChunks / 1024, maxDeltaItems, 2*5000 - maxDeltaChunks/1024 - maxDeltaItems}} {
		for range 5000 {
			r.outbox.addPrompt(RankID{}, make([]uint64, 1024))
			addToOutbox(&r.outbox, &r.outbox.delta.Sessions, SessionMove{})
		}
		if delta, dropped := r.TakeDelta(); len(delta.Prompts) != want.prompts || len(delta.Sessions) != want.sessions || dropped != want.dropped {
			t.Errorf("%d prompts, %d sessions, %d dropped; want %+v", len(delta.Prompts), len(delta.Sessions), dropped, want)
		}
	}
}

func TestSnapshotKeepsTheOrderOfUse(t *testing.T) {
	from, to := New(Options{MaxResponses: 2}), New(Options{MaxResponses: 1})
	from.Apply(Delta{Responses: []StoredResponse{{ID: "old and busy", Made: 1}, {ID: "new and idle", Made: 2}}})
	from.responses.find("old and busy", "", epoch)
	for page := range from.Snapshot() {
		to.Apply(page)
	}
	if _, known := to.responses.find("old and busy", "", epoch); !known {
		t.Error("the response that was used last is not the one that was kept")
	}
}
