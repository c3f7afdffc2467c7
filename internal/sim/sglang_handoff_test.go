package sim

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

// roomOf returns the fields that send both legs to a room of p, at the port that p announces.
func roomOf(p *client, room string) string {
	port := p.get("/server_info").expect(p.t, http.StatusOK, "disaggregation_mode", "prefill").field("disaggregation_bootstrap_port")
	return fmt.Sprintf(`"bootstrap_host":"127.0.0.1","bootstrap_port":%s,"bootstrap_room":%s`, port, room)
}

// beginAlone sends one leg, and returns once it waits for the other.
func beginAlone(c *client, body string) (done <-chan reply, hangUp func()) {
	c.t.Helper()
	done, hangUp = c.begin(http.MethodPost, chatPath, body)
	c.await(func(s Stats) bool { return s.AwaitingPeer == 1 })
	return done, hangUp
}

func TestEitherLegMayComeFirst(t *testing.T) {
	p, d := startPair(t, Config{Engine: "sglang"})
	body := `{` + story + `,` + roomOf(p, "9223372036854775807") + `}`
	for _, legs := range [][2]*client{{p, d}, {d, p}} {
		computed := p.Stats().PromptTokens
		first, _ := beginAlone(legs[0], body)
		equal(t, "tokens computed for a lone leg", p.Stats().PromptTokens, computed)
		legs[1].post(chatPath, "%s", body).expect(t, http.StatusOK)
		(<-first).expect(t, http.StatusOK)
	}
	p.expectSample("sglang:kv_transfer_total_mb_count", "2")
}

func TestALoneLegWaitsForItsClientOrTheTimeout(t *testing.T) {
	p, d := startPair(t, Config{Engine: "sglang"})
	for _, c := range []*client{p, d} {
		_, hangUp := beginAlone(c, `{`+story+`,`+roomOf(p, "1")+`}`)
		hangUp()
		c.await(func(s Stats) bool { return s.Aborted == 1 })
		c.expectNothingLeft()
	}
	p.expectNothingLeft()

	hastyP, hastyD := startPair(t, Config{Engine: "sglang", HandoffTimeout: time.Millisecond})
	for _, c := range []*client{hastyP, hastyD} {
		c.post(chatPath, `{%s,%s}`, story, roomOf(p, "1")).expect(t, http.StatusInternalServerError).mentions(t, "timed out")
		c.expectSample("sglang:num_bootstrap_failed_reqs_total", "1")
	}
}

func TestSeveralChoicesHang(t *testing.T) {
	p, d := startPair(t, Config{Engine: "sglang", HandoffTimeout: 50 * time.Millisecond})
	prefilled, decoded := disaggregate(p, d, `"n":2`)
	prefilled.expect(t, http.StatusInternalServerError).mentions(t, "timed out")
	decoded.expect(t, http.StatusInternalServerError).mentions(t, "timed out")
}

func TestBadRoomsAreRefused(t *testing.T) {
	p, d := startPair(t, Config{Engine: "sglang", Ranks: 2})
	for _, c := range []*client{p, d} {
		for _, room := range []string{"null", "-1", "9223372036854775808", "4.6e18", "[1,2]"} {
			c.post(chatPath, `{%s,%s}`, story, roomOf(p, room)).expect(t, http.StatusBadRequest)
		}
	}
	d.post(chatPath, `{%s,"bootstrap_room":1,"bootstrap_port":%d}`, story, p.sidePort.port(0)).expect(t, http.StatusBadRequest)
	p.post(chatPath, `{%s,%s,"routed_dp_rank":0}`, story, roomOf(p, "1")).expect(t, http.StatusInternalServerError).mentions(t, "conflict")

	body := `{` + story + `,` + roomOf(p, "1") + `}`
	first, _ := beginAlone(p, body)
	p.post(chatPath, "%s", body).expect(t, http.StatusInternalServerError).mentions(t, "duplicate")
	d.post(chatPath, "%s", body).expect(t, http.StatusOK)
	(<-first).expect(t, http.StatusOK)
	equal(t, "transfers of the room's rank", p.RankStats(1).Transfers, 1)
}

func TestADecoderMustLookAtThePrefillsRank(t *testing.T) {
	p, d := startPair(t, Config{Engine: "sglang", Ranks: 2})
	hasty := start(t, Config{Engine: "sglang", Role: roleDecode, HandoffTimeout: 50 * time.Millisecond})
	fields := story + `,` + roomOf(p, "1")
	done, _ := beginAlone(p, `{`+fields+`,"routed_dp_rank":0,"disagg_prefill_dp_rank":0}`)
	hasty.post(chatPath, `{%s}`, fields).expect(t, http.StatusInternalServerError).mentions(t, "timed out")
	d.post(chatPath, `{%s,"disagg_prefill_dp_rank":0}`, fields).expect(t, http.StatusOK)
	(<-done).expect(t, http.StatusOK)
}

func TestRoomsServeEveryAPIAndPromptLists(t *testing.T) {
	p, d := startPair(t, Config{Engine: "sglang"})
	for _, c := range []struct{ path, fields, room string }{
		{"/v1/responses", `"input":"hi"`, "1"},
		{"/v1/messages", story + `,"max_tokens":4`, "1"},
		{completionsPath, `"prompt":["a","b"]`, "1"},
		{completionsPath, `"prompt":["a","b"]`, "[8,3]"},
	} {
		body := `{` + c.fields + `,` + roomOf(p, c.room) + `}`
		done, _ := p.begin(http.MethodPost, c.path, body)
		d.post(c.path, "%s", body).expect(t, http.StatusOK)
		(<-done).expect(t, http.StatusOK)
	}
	equal(t, "transfers", d.Stats().Transfers, 6)
}

func TestAPrefillThatFailsUnder200StrandsItsDecoder(t *testing.T) {
	for faults, code := range map[Faults]string{{ErrorAfter: 5}: "500", {OmitHandoff: true}: ""} {
		p, d := startPair(t, Config{Engine: "sglang"})
		p.SetFaults(faults)
		body := `{` + story + `,"stream":true,` + roomOf(p, "1") + `}`
		_, hangUp := beginAlone(d, body)
		equal(t, "error event", p.post(chatPath, "%s", body).expect(t, http.StatusOK).joined("error.code"), code)
		hangUp()
		d.await(func(s Stats) bool { return s.Aborted == 1 })
		equal(t, "transfers", p.Stats().Transfers, 0)
		p.expectNothingLeft()
	}
}
