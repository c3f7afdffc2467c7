package main

import (
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/admin"
	"github.com/warmgate/warmgate/internal/fleet/attest"
)

func TestStatusShowsEachAPIsRoutingAndHowOftenPredictionsHold(t *testing.T) {
	exact := attest.APIReport{Routing: "exact", Tokens: "local"}
	whole := &attest.Report{
		Routing: "exact", Tokens: "local", Blocks: 7, Predictions: attest.Predictions{Equal: 199, TooLow: 1},
		APIs: map[string]attest.APIReport{"chat": exact, "completions": exact},
	}
	part := &attest.Report{Routing: "prefix", Step: "tokens", Reason: "they differ", APIs: map[string]attest.APIReport{"completions": exact}}
	all := &attest.Report{Routing: "exact", Tokens: "local", APIs: map[string]attest.APIReport{
		"chat": exact, "completions": exact, "responses": {Routing: "exact", Tokens: "render"}, "messages": exact,
	}}
	var out strings.Builder
	printStatus(&out, admin.Status{Replicas: []admin.Replica{{Name: "a", Cache: whole}, {Name: "b", Cache: part}, {Name: "c", Cache: all}}})
	for _, want := range []string{
		"c: exact for chat (local), completions (local), responses (render), messages (local)\n",
		"exact (local), 7 blocks, 99% of predictions right",
		"a: exact for chat (local), completions (local)\n  By prefix, with estimated hits: responses, messages\n",
		"partly exact, 0 blocks",
		"b: exact for completions (local)\n  By prefix, with estimated hits: chat, responses, messages\n",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}
