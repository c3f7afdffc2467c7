package dispatch

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/warmgate/warmgate/internal/fleet"
)

func bareDispatcher(maxResponses int) *Dispatcher {
	log := slog.New(slog.DiscardHandler)
	d := New(fleet.New(log, nil, nil), nil, log, maxResponses, 0)
	d.Configure(Settings{})
	return d
}

func TestRecallGivesAllThatIsKeptInBoundedPages(t *testing.T) {
	const kept, made = 50_000, 70_000
	from, to := bareDispatcher(kept), bareDispatcher(kept)
	var news News
	for i := range made {
		news.Responses = append(news.Responses, Response{ID: fmt.Sprint("resp_", i), URL: "http://gpu1:8000", Model: "m", Key: "k", Made: int64(i)})
		news.Sessions = append(news.Sessions, Session{Key: uint64(i + 1), Place: Place{URL: "http://gpu1:8000"}, Moved: 2})
	}
	from.Learn(news)
	to.Learn(News{Responses: []Response{{ID: "its own", Made: made}}, Sessions: []Session{{1, Place{URL: "older"}, 1}, {2, Place{URL: "newer"}, 3}}})
	for page := range from.Recall() {
		if size := page.Size(); size > pageSize*9/8 {
			t.Errorf("a page of %d bytes", size)
		}
		to.Learn(page)
	}
	if responses, sessions := len(to.responses.byID.entries), len(to.sessions.entries); responses != kept || sessions != made {
		t.Errorf("%d responses and %d sessions", responses, sessions)
	}
	for id, want := range map[string]bool{"resp_20000": false, "resp_20001": true, "resp_69999": true, "its own": true} {
		if _, known := to.responses.find([]byte(id)); known != want {
			t.Errorf("%s: known is %t", id, known)
		}
	}
	if first, second := to.sessions.entries[1].place.URL, to.sessions.entries[2].place.URL; first != "http://gpu1:8000" || second != "newer" {
		t.Errorf("the sessions are at %s and %s", first, second)
	}
}

func TestNewsIsBoundedAndCostsALoneRouterNothing(t *testing.T) {
	d := bareDispatcher(1)
	for _, want := range []struct{ prompts, sessions, dropped int }{{0, 0, 0}, {maxNewChunks / 1024, maxNewItems, 2*5000 - maxNewChunks/1024 - maxNewItems}} {
		for range 5000 {
			d.outbox.postPrompt(Place{}, make([]uint64, 1024))
			post(&d.outbox, &d.outbox.news.Sessions, Session{})
		}
		if news, dropped := d.TakeNews(); len(news.Prompts) != want.prompts || len(news.Sessions) != want.sessions || dropped != want.dropped {
			t.Errorf("%d prompts, %d sessions, %d dropped; want %+v", len(news.Prompts), len(news.Sessions), dropped, want)
		}
	}
}
