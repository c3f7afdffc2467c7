//go:build e2e && linux

package e2e

import "testing"

// Only the replica that made a response holds it. Every step is done once for
// each replica, so that routing in turn would miss.
func (f *fleet) checkStoredResponses(t *testing.T) {
	for _, form := range forms {
		t.Run(form.name, func(t *testing.T) {
			first := f.ask(t, responses, form.stream)
			id := first.body.Get("id").String()
			if form.stream {
				id = first.events[0].Get("response.id").String()
			}
			byID := params{"response_id": id}
			followUp := params{"previous_response_id": id}

			for _, e := range f.engines {
				direct := f.sdk.call(t, e.endpoint, "responses.retrieve", byID)
				if holds := direct.err == ""; holds != (e.name == first.replica) {
					t.Fatalf("%s made %s, and %s answers %d for it", first.replica, id, e.name, direct.status)
				}
			}
			for range f.engines {
				stored := f.sdk.call(t, f.router.alice, "responses.retrieve", byID).ok(t)
				if have, want := responses.textOf(stored), responses.textOf(first); have != want {
					t.Errorf("stored %q, generated %q", have, want)
				}
			}
			for range f.engines {
				next := f.ask(t, responses, form.stream, followUp)
				if responses.tokensOf(next).prompt <= responses.tokensOf(first).prompt {
					t.Errorf("the follow-up's prompt lacks the first turn: %+v", responses.tokensOf(next))
				}
			}

			for what, r := range map[string]reply{
				"another key's GET":       f.sdk.call(t, f.router.bob, "responses.retrieve", byID),
				"another key's follow-up": f.sdk.call(t, f.router.bob, responses.method, responses.request(false, followUp)),
				"an unknown id":           f.sdk.call(t, f.router.alice, "responses.retrieve", params{"response_id": "resp_unknown"}),
			} {
				if r.err != "NotFoundError" {
					t.Errorf("%s: %d %s, want 404", what, r.status, r.body.Raw)
				}
			}
		})
	}
}
