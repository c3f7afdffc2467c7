package pd

import (
	"cmp"
	"encoding/json/jsontext"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/internal/openai"
)

// sglang sends both legs at once. They meet in a room on the prefill's bootstrap server.
type sglang struct{}

const (
	defaultBootstrapPort = 8998
	// maxPrompts bounds what the router adds to a body: each prompt has its own host, port and room.
	maxPrompts = 1 << 16
)

func (sglang) Traits() Traits { return Traits{Concurrent: true} }

func (sglang) Check(api API, body []byte) error {
	s := shapeOf(api, body)
	if s.prompts > maxPrompts {
		return cannotSplit("over 65,536 prompts")
	}
	return s.common()
}

func (sglang) Prefill(r *Request) Leg {
	return Leg{Body: openai.Splice(nil, r.Body, bootstrapFields(r)...)}
}

func (sglang) Decode(r *Request, _ []byte) (Handoff, error) {
	changes := bootstrapFields(r)
	if r.PrefillRanks > 1 {
		changes = append(changes, openai.Set("disagg_prefill_dp_rank", strconv.AppendInt(nil, int64(r.PrefillRank), 10)))
	}
	return Handoff{Body: openai.Splice(nil, r.Body, changes...)}, nil
}

func bootstrapFields(r *Request) []openai.Change {
	name := r.PrefillHost
	if strings.Contains(name, ":") {
		name = "[" + name + "]"
	}
	host, _ := jsontext.AppendQuote(nil, name) // Invalid UTF-8 is replaced, and then names no host.
	port := strconv.AppendInt(nil, int64(cmp.Or(r.BootstrapPort, defaultBootstrapPort)), 10)

	// SGLang takes room % ranks for the prefill's rank. The shift keeps rooms within an int64, with headroom for one room for each prompt.
	ranks := uint64(max(r.PrefillRanks, 1))
	first := r.Nonce>>2/ranks*ranks + uint64(r.PrefillRank)
	prompts := 1
	if r.API == Completions {
		prompts = countPrompts(openai.Member(r.Body, "prompt"))
	}
	each := func(value func(list []byte, i int) []byte) (list []byte) {
		if prompts <= 1 {
			return value(nil, 0)
		}
		for i := range prompts {
			list = value(append(list, ','), i)
		}
		list[0] = '['
		return append(list, ']')
	}
	return append(make([]openai.Change, 0, 4),
		openai.Set("bootstrap_host", each(func(list []byte, _ int) []byte { return append(list, host...) })),
		openai.Set("bootstrap_port", each(func(list []byte, _ int) []byte { return append(list, port...) })),
		openai.Set("bootstrap_room", each(func(list []byte, i int) []byte { return strconv.AppendUint(list, first+uint64(i)*ranks, 10) })),
	)
}
