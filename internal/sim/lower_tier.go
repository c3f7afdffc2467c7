package sim

import (
	"container/list"
	"context"
	"slices"
	"time"
)

// sglangMinLoad is the fewest tokens that HiCache loads.
const sglangMinLoad = 10

// lowerTier is a cache in host memory that has a copy of what the rank computes. It holds chunks of Config.TierChunk
// blocks, each under the key of its last block. The scheduler's lock guards it.
type lowerTier struct {
	chunks map[digest]*list.Element
	order  list.List // of digest, the next to be evicted in front
}

// loadableTokens returns how many tokens the lower tier adds to those that q was allocated from the cache.
// They enter the cache, and its events, as computed blocks do.
func (s *scheduler) loadableTokens(q *sequence, reusable int) int {
	if s.cfg.Engine == "vllm" && reusable > 0 {
		reusable = len(q.keys) // Its connector loads the block of the last token too.
	}
	chunk, cached := s.cfg.TierChunk, len(q.allocation.full)
	end := cached / chunk * chunk
	for end+chunk <= reusable && s.tier.chunks[q.keys[end+chunk-1]] != nil {
		end += chunk
	}
	if end-cached < chunk || s.cfg.Engine == "sglang" && (end-cached)*s.cfg.BlockSize < sglangMinLoad {
		return 0
	}
	return (end - cached) * s.cfg.BlockSize
}

// load takes the time to copy that many tokens to the cache.
func (s *scheduler) load(ctx context.Context, tokens int) {
	if tokens > 0 {
		s.compute(ctx, time.Duration(float64(tokens)*float64(time.Second)/s.cfg.LoadRate))
	}
}

// offload copies q's cached blocks to the lower tier, as far as they fit. vLLM leaves out those of the output.
func (s *scheduler) offload(q *sequence) {
	tier, chunk := &s.tier, s.cfg.TierChunk
	blocks := min(len(q.allocation.full), s.cfg.LowerTier)
	if s.cfg.Engine == "vllm" {
		blocks = min(blocks, q.promptTokens/s.cfg.BlockSize)
	}
	var added []int
	// Going backwards, a prompt's tail is evicted before its head.
	for last := blocks/chunk*chunk - 1; last >= 0; last -= chunk {
		if e := tier.chunks[q.keys[last]]; e != nil {
			tier.order.MoveToBack(e)
			continue
		}
		tier.chunks[q.keys[last]] = tier.order.PushBack(q.keys[last])
		added = append(added, last)
	}
	announced := !s.cfg.SilentTier && s.cfg.Engine != "trtllm"
	for tier.order.Len()*chunk > s.cfg.LowerTier {
		oldest, _ := tier.order.Remove(tier.order.Front()).(digest)
		delete(tier.chunks, oldest)
		if announced {
			s.events.removeAs(offloadRemoved, oldest)
		}
	}
	if announced {
		for _, last := range slices.Backward(added) {
			s.events.offloaded(q, last)
		}
	}
}
