package sim

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

const remoteDecode = `"kv_transfer_params":{"do_remote_decode":true,"do_remote_prefill":false,"remote_host":null}`

func nixlPrefill(p *client) reply {
	p.t.Helper()
	return p.post(chatPath, `{%s,"max_tokens":1,%s}`, story, remoteDecode).expect(p.t, http.StatusOK)
}

func nixlDecode(d *client, fields string, prefilled reply) reply {
	return d.post(chatPath, `{%s,"kv_transfer_params":%s}`, fields, prefilled.field("kv_transfer_params"))
}

func TestNIXLBlocksAreHeldUntilPulledOnce(t *testing.T) {
	p, d := startPair(t, Config{})
	prefilled := nixlPrefill(p)
	equal(t, "held", p.Stats().Held, 1)
	equal(t, "blocks are in use", p.Stats().UsedBlocks > 0, true)
	equal(t, "flushed", p.flush(), false)

	nixlDecode(d, story, prefilled).expect(t, http.StatusOK)
	p.expectNothingLeft()
	d.expectSample("vllm:nixl_bytes_transferred_count", "1")
	d.expectSample("vllm:prompt_tokens_by_source_total", prefilled.field("usage.prompt_tokens"))
	p.expectSample("vllm:nixl_bytes_transferred_count", "0")
	nixlDecode(d, story, prefilled).expect(t, http.StatusInternalServerError).mentions(t, "already pulled")
	nixlDecode(d, hello, nixlPrefill(p)).expect(t, http.StatusInternalServerError).mentions(t, "another prompt")
}

func TestNIXLLeasesEnd(t *testing.T) {
	p, _ := startPair(t, Config{HandoffTimeout: time.Millisecond})
	_, d := startPair(t, Config{})
	prefilled := nixlPrefill(p)
	p.await(func(s Stats) bool { return s.Expired == 1 })
	p.expectNothingLeft()
	p.expectSample("vllm:nixl_num_kv_expired_reqs_total", "1")
	nixlDecode(d, story, prefilled).expect(t, http.StatusInternalServerError).mentions(t, "expired")
}

func TestADecoderThatRefusesARequestFreesItsBlocks(t *testing.T) {
	p, d := startPair(t, Config{MaxModelLen: 256})
	nixlDecode(d, story+`,"max_tokens":999`, nixlPrefill(p)).expect(t, http.StatusBadRequest)
	p.expectNothingLeft()
	equal(t, "transfers", p.Stats().Transfers, 0)
}

func TestNIXLStrandsAllChoicesButOne(t *testing.T) {
	p, d := startPair(t, Config{})
	prefilled := p.post(chatPath, `{%s,"n":3,"max_tokens":1,%s}`, story, remoteDecode)
	nixlDecode(d, story+`,"n":3`, prefilled).expect(t, http.StatusOK, "choices.#", "3")
	equal(t, "held", p.Stats().Held, 2)
}

func TestAnOmittedHandoffIsRecomputedSilently(t *testing.T) {
	p, d := startPair(t, Config{})
	p.SetFaults(Faults{OmitHandoff: true})
	nixlPrefill(p).expect(t, http.StatusOK, "kv_transfer_params", "")
	p.expectNothingLeft()
	d.post(chatPath, `{%s,"kv_transfer_params":null}`, story).expect(t, http.StatusOK, cachedField, "0")
	equal(t, "recomputed", d.Stats().Recomputed, 1)
}

func TestBadNIXLLegsAreRefused(t *testing.T) {
	p, d := startPair(t, Config{})
	p.post(chatPath, `{%s,"max_tokens":1,"min_tokens":2,%s}`, story, remoteDecode).expect(t, http.StatusBadRequest, "error.param", "min_tokens")
	d.post(chatPath, `{%s,"kv_transfer_params":{"do_remote_prefill":true}}`, story).expect(t, http.StatusInternalServerError).mentions(t, "incomplete")

	prefilled := nixlPrefill(p)
	prefilled.body = strings.Replace(prefilled.body, `"127.0.0.1"`, `"0.0.0.0"`, 1) // this prefill still, but not by an allowed name
	nixlDecode(d, story, prefilled).expect(t, http.StatusBadRequest).mentions(t, "loopback")
	equal(t, "held", p.Stats().Held, 1)
}

func TestNIXLHandsOffOnResponsesAndMessages(t *testing.T) {
	p, d := startPair(t, Config{})
	for path, fields := range map[string]string{"/v1/responses": `"input":"hi","max_output_tokens":1`, "/v1/messages": story + `,"max_tokens":1`} {
		params := p.post(path, `{%s,%s}`, fields, remoteDecode).field("kv_transfer_params")
		d.post(path, `{%s,"kv_transfer_params":%s}`, fields, params).expect(t, http.StatusOK)
	}
	equal(t, "transfers", d.Stats().Transfers, 2)
}
