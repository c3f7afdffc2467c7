//go:build e2e && linux

package e2e

import (
	"fmt"
	"sync"
	"testing"
	"time"
)

func TestTwoPrefillsVLLM(t *testing.T) {
	buildWarmgate(t)
	// Without a cache of its own, the decoder has to pull every token of every prompt.
	engines := startEngines(t, vllmAs("kv_producer"), vllmAs("kv_producer"), vllmAs("kv_consumer").withArgs("--no-enable-prefix-caching"))
	checkConcurrentHandoffs(t, engines[:2], engines[2])
}

func routeSplit(t *testing.T, prefills []*engine, decoder *engine) *router {
	t.Helper()
	flags := []string{"--routing", "rr", "--decode", decoder.url + ",name=" + decoder.name}
	for _, e := range prefills {
		flags = append(flags, "--prefill", e.url+",name="+e.name)
	}
	r := launchRouter(t, flags...)
	r.awaitReady(t, append([]*engine{decoder}, prefills...))
	return r
}

func checkConcurrentHandoffs(t *testing.T, prefills []*engine, decoder *engine) {
	const chats, turns = 6, 2
	r := routeSplit(t, prefills, decoder)
	dialogues := make([]*dialogue, chats)
	var promptTokens [chats]int64
	var running sync.WaitGroup
	for i := range dialogues {
		dialogues[i] = newDialogue(uint64(i))
		dialogues[i].extra = params{"max_tokens": 8}
		running.Go(func() {
			t.Run(fmt.Sprint("chat ", i), func(t *testing.T) {
				for range turns {
					promptTokens[i] += dialogues[i].next(t, r).prompt
				}
			})
		})
	}
	running.Wait()

	var sent int64
	for _, tokens := range promptTokens {
		sent += tokens
	}
	decoder.await(t, 30*time.Second, func() error {
		transfers := decoder.metric(t, "vllm:nixl_bytes_transferred")
		pulled := decoder.metric(t, "vllm:prompt_tokens_by_source_total", "source=external_kv_transfer")
		computed := decoder.metric(t, "vllm:prompt_tokens_by_source_total", "source=local_compute")
		if transfers != chats*turns || pulled != sent || computed != 0 {
			return fmt.Errorf("%d transfers for %d requests; of %d tokens the decoder pulled %d and computed %d", transfers, chats*turns, sent, pulled, computed)
		}
		return nil
	})
	for _, prefill := range prefills {
		if legs := r.admin.metric(t, "warmgate_prefill_duration_seconds", "replica="+prefill.name); legs != chats*turns/2 {
			t.Errorf("%s had %d of %d prefill legs, want half", prefill.name, legs, chats*turns)
		}
		p := pair{prefill: prefill, decoder: decoder, faults: nixlFaults, cacheUsage: "vllm:kv_cache_usage_perc"}
		p.checkNothingStranded(t)
	}
	for _, d := range dialogues {
		d.checkAnswers(t, prefills[0].endpoint)
	}
	t.Logf("%d requests handed over %d tokens", chats*turns, sent)
}

// checkAnswers asks each of the dialogue's questions again, of an engine that answers by itself.
func (d *dialogue) checkAnswers(t *testing.T, converged endpoint) {
	t.Helper()
	for i, message := range d.messages {
		if message["role"] != "assistant" {
			continue
		}
		direct := converged.postChat(t, chat.request(false, params{"messages": d.messages[:i]}, d.extra)).ok(t)
		if have, want := message["content"], chat.textOf(direct); have != want || want == "" {
			t.Errorf("message %d: handed off %q, converged %q", i, have, want)
		}
	}
}
