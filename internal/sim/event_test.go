package sim

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// mirror is a cache known from events alone: each hash with all the tokens up to its block's end.
type mirror struct {
	t        *testing.T
	prefixes map[string][]int
	removals int
}

func (m *mirror) apply(e gjson.Result) {
	pick := func(paths ...string) gjson.Result {
		for _, path := range paths {
			if value := e.Get(path); value.Exists() {
				return value
			}
		}
		return gjson.Result{}
	}
	names := pick("block_hashes", "1", "blocks.#.block_hash").Array()
	switch kind := pick("type", "0").Str; kind {
	case "BlockStored", "stored":
		var tokens []int
		check(m.t, json.Unmarshal([]byte(pick("token_ids", "3", "blocks.#.tokens.#.token_id|@flatten").Raw), &tokens))
		parent := pick("parent_block_hash", "2", "parent_hash").Raw
		prefix, known := m.prefixes[parent]
		equal(m.t, "parent is known", known, parent != "null")
		for i, block := range slices.Collect(slices.Chunk(tokens, len(tokens)/len(names))) {
			equal(m.t, "stored twice", m.prefixes[names[i].Raw] != nil, false)
			prefix = slices.Concat(prefix, block)
			m.prefixes[names[i].Raw] = prefix
		}
	case "BlockRemoved", "removed":
		for _, name := range names {
			equal(m.t, "removed block was there", m.prefixes[name.Raw] != nil, true)
			delete(m.prefixes, name.Raw)
			m.removals++
		}
	case "AllBlocksCleared", "created":
		clear(m.prefixes)
	default:
		m.t.Fatalf("unknown event %s", e.Raw)
	}
}

func TestEventsAddUpToTheCache(t *testing.T) {
	for _, cfg := range []Config{
		{Engine: "vllm", BlockSize: 4},
		{Engine: "vllm", BlockSize: 2, EventForm: formArray},
		{Engine: "sglang", BlockSize: 1},
		{Engine: "sglang", BlockSize: 4, EventForm: formArray},
		{Engine: "trtllm", BlockSize: 4},
	} {
		t.Run(cfg.Engine+"/"+cmp.Or(cfg.EventForm, formMap), func(t *testing.T) {
			cfg.Events, cfg.Instant, cfg.Blocks = true, true, 64/cfg.BlockSize
			c := start(t, cfg)
			var clients sync.WaitGroup
			for seed := range uint64(4) {
				clients.Go(func() { c.sendRandomTraffic(rand.New(rand.NewPCG(seed, 0))) })
			}
			clients.Wait()
			c.store(1)

			m := mirror{t: t, prefixes: make(map[string][]int)}
			for _, e := range c.history() {
				m.apply(e)
			}
			s := c.ranks[0]
			s.mu.Lock()
			defer s.mu.Unlock()
			equal(t, "blocks were evicted", m.removals > 0, true)
			equal(t, "blocks", len(m.prefixes), len(s.cache.blocks))
			for _, tokens := range m.prefixes {
				keys := prompt{tokens: tokens}.extendKeys(nil, cfg.BlockSize)
				equal(t, fmt.Sprint(tokens, " is cached"), s.cache.blocks[keys[len(keys)-1]] != nil, true)
			}
		})
	}
}

func (c *client) sendRandomTraffic(random *rand.Rand) {
	for range 60 {
		tokens := []string{"0"}
		for range random.IntN(30) {
			tokens = append(tokens, fmt.Sprint(random.IntN(10)/9))
		}
		r := c.post(completionsPath, `{"prompt":[%s],"max_tokens":%d,"n":%d}`, strings.Join(tokens, ","), 1+random.IntN(12), 1+random.IntN(3))
		equal(c.t, "status", r.status, http.StatusOK)
		if random.IntN(20) == 0 {
			c.flush()
		}
	}
}

func TestStoredEventsTellWhatSplitsTheCache(t *testing.T) {
	// The prompt fills two blocks, and the image is in the first.
	const request = `{"model":%q,"cache_salt":"pepper","max_tokens":1,"messages":[{"role":"user","content":[{"image_url":"x"},{"text":%q}]}]}`
	offset := fmt.Sprint(len(vocabulary().encode(turnStart + "user\n")))
	for _, test := range []struct {
		engine, form string
		fields       []string
	}{
		{"vllm", formMap, []string{
			"lora_name", "lora", "lora_id", "1", "medium", "GPU", "block_size", "16",
			"extra_keys.0.0", "lora", "extra_keys.0.1.1", offset, "extra_keys.0.2", "pepper", "extra_keys.1", `["lora"]`,
		}},
		{"vllm", formArray, []string{"4", "16", "5", "1", "6", "GPU", "7", "lora", "8.0.2", "pepper"}},
		{"sglang", formMap, []string{"lora_name", "lora", "lora_id", "", "cache_salt", "pepper", "token_ids.#(>=1000000)#|#", "1"}},
		{"sglang", formArray, []string{"#", "8", "7.cache_salt", "pepper"}},
		{"trtllm", formMap, []string{"blocks.0.cache_salt", "pepper", "blocks.0.mm_keys.#", "1", "blocks.1.mm_keys.#", "0"}},
		{"vllm", formUnknown, []string{"type", "", "ids.#", "2"}},
		{"trtllm", formUnknown, []string{"type", "", "ids.#", "2"}},
	} {
		t.Run(test.engine+"/"+test.form, func(t *testing.T) {
			c := start(t, Config{Engine: test.engine, EventForm: test.form, Events: true, Instant: true, BlockSize: 16, Adapters: []string{"lora"}})
			model := "lora"
			if test.engine == "sglang" {
				model = DefaultModel + ":lora"
			}
			r := c.post(chatPath, request, model, strings.Repeat(" word", 20))
			events := c.history()
			r.body = events[len(events)-1].Raw
			r.expect(t, http.StatusOK, test.fields...)
		})
	}
}

func TestBlocksArePublishedBeforeTheFirstToken(t *testing.T) {
	c := start(t, Config{Events: true, BlockSize: 2, DecodeStep: never})
	resp, err := c.open(t.Context(), http.MethodPost, completionsPath, `{"prompt":[1,2,3,4,5],"stream":true}`)
	check(t, err)
	defer resp.Body.Close()
	_, err = resp.Body.Read(make([]byte, 1))
	check(t, err)
	equal(t, "tokens", c.history()[0].Get("token_ids").Raw, "[1,2,3,4]")
}

func TestTheDrainGivesEachEventOnce(t *testing.T) {
	c := start(t, Config{Engine: "trtllm", Events: true, Instant: true, BlockSize: 2, ReplayBuffer: 2})
	equal(t, "subscribers", c.Subscribers(), 0)
	equal(t, "before any request", c.drain().body, "[]")
	equal(t, "subscribers", c.Subscribers(), 1)
	c.store(1)
	c.drain().expect(t, http.StatusOK, "#.event_id", "[0,1]", "#.data.type", `["created","stored"]`)
	for id := 2; id <= 4; id++ {
		c.store(id)
	}
	c.drain().expect(t, http.StatusOK, "#.event_id", "[3,4]")
	c.SetFaults(Faults{DropEvents: true})
	c.store(5)
	c.SetFaults(Faults{})
	c.store(6)
	c.drain().expect(t, http.StatusOK, "#.event_id", "[6]")
	c.SetFaults(Faults{CorruptEvents: true})
	c.store(7)
	equal(t, "a corrupt drain is JSON", gjson.Valid(c.drain().body), false)
}
