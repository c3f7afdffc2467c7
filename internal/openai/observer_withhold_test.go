package openai

import (
	"testing"

	"github.com/warmgate/warmgate/inference"
)

func TestABlockIsNotClosedBeforeAnAbortIsKnown(t *testing.T) {
	const (
		text    = "data: {\"type\":\"content_block_delta\",\"delta\":{\"thinking\":\"Hi\"}}\n\n"
		closing = "data: {\"type\":\"content_block_delta\",\"delta\":{\"signature\":\"x\"}}\n\ndata: {\"type\":\"content_block_stop\"}\n\n"
		abort   = "data: {\"type\":\"message_delta\",\"delta\":{\"stop_reason\":null}}\n\ndata: {\"type\":\"message_stop\"}\n\n"
		end     = "data: {\"type\":\"message_delta\",\"delta\":{\"stop_reason\":\"end_turn\"}}\n\n"

		delta  = "data: {\"type\":\"response.output_text.delta\",\"delta\":\"Hi\"}\n\n"
		done   = "data: {\"type\":\"response.output_item.done\"}\n\n"
		failed = "data: {\"type\":\"response.failed\"}\n\n"
	)
	for _, c := range []struct {
		api          inference.API
		passes, rest string
	}{
		{inference.Messages, text, closing + abort},
		{inference.Messages, text + closing + end, ""},
		{inference.Responses, delta + done + delta, done + failed},
	} {
		var o Observer
		o.Reset(c.api, inference.VLLM, true)
		o.Withholds = true
		if pass, _ := o.Observe([]byte(c.passes + c.rest)); pass != len(c.passes) || o.Stopped() != (c.rest != "") {
			t.Errorf("%q passed, and the failure is %v", (c.passes + c.rest)[:pass], o.Failure)
		}
	}
}
