package sim

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

const (
	// story fills several blocks of any engine.
	story    = `"messages":[{"role":"user","content":"Tell me: 0123456789 0123456789 0123456789 0123456789 0123456789 0123456789"}]`
	chatText = "choices.0.message.content"
)

// startPair starts a prefill and a decoder.
func startPair(t *testing.T, cfg Config) (p, d *client) {
	t.Helper()
	cfg.Role, cfg.Instant = rolePrefill, true
	p = start(t, cfg)
	cfg.Role = roleDecode
	return p, start(t, cfg)
}

// disaggregate sends a chat through both engines as their protocol has it, and returns both replies.
func disaggregate(p, d *client, fields string) (prefilled, decoded reply) {
	p.t.Helper()
	switch p.cfg.Engine {
	case "sglang":
		body := fmt.Sprintf(`{%s,%s,%s}`, story, fields, roomOf(p, "7"))
		done, _ := p.begin(http.MethodPost, chatPath, body)
		decoded = d.post(chatPath, "%s", body)
		return <-done, decoded
	case "trtllm":
		prefilled = contextLeg(p)
		return prefilled, d.post(chatPath, `{%s,%s,"disaggregated_params":%s}`, story, fields, generationParams(prefilled))
	}
	prefilled = nixlPrefill(p)
	return prefilled, d.post(chatPath, `{%s,%s,"kv_transfer_params":%s}`, story, fields, prefilled.field("kv_transfer_params"))
}

func forEachEngine(t *testing.T, test func(t *testing.T, engine string)) {
	for engine := range dialects {
		t.Run(engine, func(t *testing.T) { test(t, engine) })
	}
}

func (r reply) mentions(t *testing.T, text string) {
	t.Helper()
	if !strings.Contains(r.body, text) {
		t.Errorf("%q is not in %s", text, r.body)
	}
}

func (c *client) expectNothingLeft() {
	c.t.Helper()
	s := c.Stats()
	equal(c.t, "held, awaiting and used", [3]int{s.Held, s.AwaitingPeer, s.UsedBlocks}, [3]int{})
	c.eventually(func() bool {
		c.handoffs.mu.Lock()
		defer c.handoffs.mu.Unlock()
		return len(c.handoffs.byKey) == 0
	})
}

// expectSample checks the value of a metric's first series.
func (c *client) expectSample(name, want string) {
	c.t.Helper()
	_, rest, _ := strings.Cut(c.get(c.dialect.metricsPath).body, "\n"+name+"{")
	line, _, _ := strings.Cut(rest, "\n")
	_, got, _ := strings.Cut(line, "} ")
	equal(c.t, name, got, want)
}

func TestDisaggregatedOutputEqualsConverged(t *testing.T) {
	forEachEngine(t, func(t *testing.T, engine string) {
		want := start(t, Config{Engine: engine, Instant: true}).post(chatPath, `{%s,"max_tokens":9}`, story)
		p, d := startPair(t, Config{Engine: engine})

		cold, whole := disaggregate(p, d, `"max_tokens":9`)
		cold.expect(t, http.StatusOK, "usage.completion_tokens", "1")
		whole.expect(t, http.StatusOK, chatText, want.field(chatText))
		warm, streamed := disaggregate(p, d, `"max_tokens":9,"stream":true,"stream_options":{"include_usage":true}`)
		equal(t, "stream", streamed.joined("choices.0.delta.content"), want.field(chatText))

		cached := want.field("usage.prompt_tokens")
		if engine == "sglang" {
			cached = warm.joined(cachedField)
		}
		equal(t, "the prefill was warm", p.Stats().CachedTokens > 0, true)
		equal(t, "cached", streamed.joined(cachedField), cached)
		for _, c := range []*client{p, d} {
			equal(t, "transfers", c.Stats().Transfers, 2)
			equal(t, "recomputed", c.Stats().Recomputed, 0)
			c.expectNothingLeft()
		}
	})
}

func TestADecoderSpendsNoPrefillTime(t *testing.T) {
	p, _ := startPair(t, Config{})
	d := start(t, Config{Role: roleDecode, PrefillRate: 1})
	prompt := `"max_tokens":1,"prompt":[` + strings.Repeat("1,", 9999) + `1]` // hours, at that rate
	params := p.post(completionsPath, `{%s,%s}`, prompt, remoteDecode).field("kv_transfer_params")
	done, _ := d.begin(http.MethodPost, completionsPath, `{`+prompt+`,"kv_transfer_params":`+params+`}`)
	d.await(func(s Stats) bool { return s.Finished == 1 })
	(<-done).expect(t, http.StatusOK)
}

func TestAFailedTransferIsCountedAndFreesTheBlocks(t *testing.T) {
	forEachEngine(t, func(t *testing.T, engine string) {
		for side := range 2 {
			p, d := startPair(t, Config{Engine: engine})
			[]*client{p, d}[side].SetFaults(Faults{FailTransfer: true})
			_, whole := disaggregate(p, d, `"stream":false`)
			whole.expect(t, http.StatusInternalServerError).mentions(t, "KV transfer failed")

			_, streamed := disaggregate(p, d, `"stream":true`)
			switch engine {
			case "vllm":
				equal(t, "error event", streamed.expect(t, http.StatusOK).joined("error.code"), "500")
				d.expectSample("vllm:nixl_num_failed_transfers_total", "2")
			case "sglang":
				equal(t, "error event", streamed.expect(t, http.StatusOK).joined("error.code"), "500")
				p.expectSample("sglang:num_transfer_failed_reqs_total", "2")
			case "trtllm":
				equal(t, "cut after 200", streamed.status == http.StatusOK && streamed.err != nil, true)
			}
			equal(t, "transfers", p.Stats().Transfers+d.Stats().Transfers, 0)
			p.expectNothingLeft()
			d.expectNothingLeft()
		}
	})
}

func TestAMixedPairCannotTransfer(t *testing.T) {
	p, _ := startPair(t, Config{})
	_, d := startPair(t, Config{BlockSize: 8})
	_, decoded := disaggregate(p, d, `"stream":false`)
	decoded.expect(t, http.StatusInternalServerError).mentions(t, "block size")
}

func TestSequentialWorkersServePlainRequests(t *testing.T) {
	for _, engine := range []string{"vllm", "trtllm"} {
		p, d := startPair(t, Config{Engine: engine})
		for recomputed, c := range []*client{p, d} {
			c.post(chatPath, `{%s,"max_tokens":3}`, story).expect(t, http.StatusOK, "usage.completion_tokens", "3")
			equal(t, "recomputed", c.Stats().Recomputed, recomputed)
			c.expectNothingLeft()
		}
	}
}

func TestOnlyNearbyPrefillsAreDialled(t *testing.T) {
	e := &Engine{addr: "192.0.2.1:8000"}
	for addr, allowed := range map[string]bool{
		"127.0.0.1:1": true, "[::1]:1": true, "localhost:1": true, "192.0.2.1:1": true,
		"192.0.2.2:1": false, "prefill.example:1": false, ":1": false, "::1:1": false, "0.0.0.0:1": false,
	} {
		equal(t, addr, e.checkPeer(addr) == nil, allowed)
	}
}

func TestCloseEndsLeasesAndWaits(t *testing.T) {
	p, _ := startPair(t, Config{HandoffTimeout: never})
	nixlPrefill(p)
	equal(t, "Close", p.Close(), nil)
	equal(t, "held", p.Stats().Held, 0)

	p, d := startPair(t, Config{Engine: "sglang", HandoffTimeout: never})
	done, _ := d.begin(http.MethodPost, chatPath, `{`+story+`,`+roomOf(p, "1")+`}`)
	d.await(func(s Stats) bool { return s.AwaitingPeer == 1 })
	equal(t, "Close", p.Close(), nil)
	(<-done).expect(t, http.StatusInternalServerError).mentions(t, "cannot be reached")
}
