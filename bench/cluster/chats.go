package main

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/internal/sim"
	"github.com/warmgate/warmgate/probes/workload"
)

// A batch starts chats evenly for batchTime. Each has one of a few system prompts.
const (
	batchTime      = 16 * time.Second
	chatsPerSecond = 5 // at 1x
	turnsPerChat   = 6
	systemPrompts  = 4
	passageTokens  = 200
	longestPause   = 2 * time.Second
)

// tally sums up the replies of a batch.
type tally struct {
	requests, failed int
	prompt, cached   int64
	firstFailure     error
}

func (t tally) hitRate() float64 { return float64(t.cached) / float64(t.prompt) }

type batch struct {
	*testbed
	text workload.Text // new for each batch, so that all start cold

	mu sync.Mutex
	tally
}

func (bed *testbed) sendBatch(ctx context.Context, scale int) tally {
	b := &batch{testbed: bed, text: workload.NewText()}
	var chats sync.WaitGroup
	n := int(batchTime/time.Second) * chatsPerSecond * scale
	for i := range n {
		chats.Go(func() {
			if pause.For(ctx, batchTime*time.Duration(i)/time.Duration(n)) {
				b.chat(ctx, uint64(i))
			}
		})
	}
	chats.Wait()
	return b.tally
}

func (b *batch) chat(ctx context.Context, number uint64) {
	random := rand.New(rand.NewPCG(1, number))
	var messages []map[string]string
	addMessage := func(role, content string) {
		messages = append(messages, map[string]string{"role": role, "content": content})
	}
	addMessage("system", string(b.text.Append(nil, number%systemPrompts, passageTokens)))
	for turn := range uint64(turnsPerChat) {
		addMessage("user", string(b.text.Append(nil, systemPrompts+number*turnsPerChat+turn, passageTokens)))
		body, _ := json.Marshal(map[string]any{"model": sim.DefaultModel, "max_tokens": b.mode.answerTokens, "messages": messages})
		addMessage("assistant", b.sendTurn(ctx, body, random))
		// Every other chat is an agent's, whose next turn comes at once.
		if !pause.For(ctx, time.Duration(number%2)*time.Duration(random.Int64N(int64(longestPause)))) {
			return
		}
	}
}

// sendTurn sends a turn to any router in rotation. It retries only if that router was killed meanwhile.
func (b *batch) sendTurn(ctx context.Context, body []byte, random *rand.Rand) (answer string) {
	kills := map[*router]int64{}
	for _, r := range b.routers {
		kills[r] = r.kills.Load()
	}
	live := slices.DeleteFunc(slices.Clone(b.routers), func(r *router) bool { return !r.inRotation.Load() })
	r := live[random.IntN(len(live))]
	reply, err := r.chat(ctx, body)
	if err != nil && r.kills.Load() != kills[r] {
		return b.sendTurn(ctx, body, random)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests++
	if err != nil {
		b.failed++
		if b.firstFailure == nil {
			b.firstFailure = err
		}
		return ""
	}
	b.prompt += gjson.GetBytes(reply, "usage.prompt_tokens").Int()
	b.cached += gjson.GetBytes(reply, "usage.prompt_tokens_details.cached_tokens").Int()
	return gjson.GetBytes(reply, "choices.0.message.content").Str
}
