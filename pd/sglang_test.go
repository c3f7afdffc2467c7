package pd

import (
	"math"
	"testing"
)

func TestSGLangLegsMeetInOneRoom(t *testing.T) {
	for _, test := range []struct {
		request          Request
		body, both, only string // only the decoder gets the last
	}{
		{
			Request{API: Chat, Nonce: math.MaxUint64, PrefillHost: "p"},
			`{"stream":true,"max_tokens":9,"prompt":["a","b"]`,
			`,"bootstrap_host":"p","bootstrap_port":8998,"bootstrap_room":4611686018427387903`, ``,
		},
		{
			Request{API: Completions, Nonce: 400, PrefillHost: "fd00::1", BootstrapPort: 9, PrefillRank: 2, PrefillRanks: 3},
			`{"prompt":[1,2]`,
			`,"bootstrap_host":"[fd00::1]","bootstrap_port":9,"bootstrap_room":101`, `,"disagg_prefill_dp_rank":2`,
		},
		{
			Request{API: Completions, Nonce: 400, PrefillHost: "p", PrefillRanks: 3},
			`{"prompt":["a","b"]`,
			`,"bootstrap_host":["p","p"],"bootstrap_port":[8998,8998],"bootstrap_room":[99,102]`, `,"disagg_prefill_dp_rank":0`,
		},
	} {
		r := &test.request
		r.Body = []byte(test.body + "}")
		equal(t, sglang{}.Prefill(r).joined(), test.body+test.both+"}")
		equal(t, decode(t, sglang{}, r, "").joined(), test.body+test.both+test.only+"}")
	}
}
