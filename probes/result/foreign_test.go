package result

import (
	"fmt"
	"strings"
	"testing"
)

const (
	foreignContext  = `[{"model": "m", "configured_len": 0, "status": "fail"}, {"model": "m", "status": "success", "error": "stale", "max_context_1_user": 9}]`
	foreignCampaign = `{"schema": "other/v1", "campaign_id": "c", "status": 7, "hardware": {"product": "GPU", "topologies": ["a", "b"], "gone": null},
		"engine": {"image": "i@sha256:0", "common": {"share": 0.90}, "tp2": {"status": "rejected", "tp": 2}, "arms": [{"name": "spec", "k": [{"n": 1}]}, {}]}}`
)

func TestBareRowsAreAContext(t *testing.T) {
	r, err := parse("f", []byte(foreignContext))
	must(t, err)
	rows := r.(*Context).Rows
	equal(t, "outcomes", fmt.Sprint(rows[0].Outcome(), " ", rows[1].Outcome()), "fail pass")
	equal(t, "lengths written", strings.Count(string(encoded(t, r)), "max_context_1_user"), 1)
}

func TestOtherToolsCampaignKeepsItsWords(t *testing.T) {
	r, err := parse("f", []byte(foreignCampaign))
	must(t, err)
	f := r.(*Campaign).Foreign
	equal(t, "outcome", r.Outcome(), Partial)
	equal(t, "groups", fmt.Sprint(f.Groups), "[{hardware [{product GPU} {topologies a; b}]} {engine [{image i@sha256:0} {common.share 0.90}]} { [{status 7}]}]")
	equal(t, "arms", fmt.Sprint(f.Arms), "[{{tp2 [{tp 2}]} engine rejected} {{spec [{k.1.n 1}]} engine } {{arm 2 []} engine }]")
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
	equal(t, "as JSON", squeeze(string(encoded(t, r))), squeeze(foreignCampaign))
}
