package qualify

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/probes/internal/client"
	"github.com/warmgate/warmgate/probes/internal/recorder"
)

// These are the members that a handoff may edit. They are listed here, and not taken from the router, so that a
// mistake in the router's list cannot pass.
var (
	handoffMembers = map[inference.Engine][]string{
		inference.VLLM:   {"kv_transfer_params"},
		inference.SGLang: {"bootstrap_host", "bootstrap_port", "bootstrap_room", "disagg_prefill_dp_rank"},
		inference.TRTLLM: {"disaggregated_params", "prompt_token_ids"},
	}
	prefillMembers = map[inference.Engine][]string{
		inference.VLLM:   {"stream", "stream_options", "max_tokens", "max_completion_tokens", "min_tokens"},
		inference.TRTLLM: {"stream", "stream_options"},
	}
)

// rankMember pins a request to one of SGLang's data-parallel ranks.
const rankMember = "routed_dp_rank"

func (ev *cellEvidence) checkBodies() finding {
	compared := 0
	for _, r := range ev.routed() {
		for _, w := range ev.fleet.Workers {
			for _, receipt := range ev.receiptsAt(r, w) {
				if !ev.sameRequest(r, w, receipt) {
					return failed("request %s reached %s altered", r.ID, w.Name)
				}
			}
		}
		// Of several attempts, the last is the one whose reply was relayed.
		if receipts := ev.receiptsAt(r, ev.responders()...); len(receipts) > 0 && r.Status == 200 {
			last := receipts[len(receipts)-1]
			compared++
			if !ev.sameReply(r, last) {
				return failed("the reply of %s to request %s reached the client altered", last.Worker, r.ID)
			}
		}
	}
	switch {
	case compared == 0:
		return inconclusive("no reply has a receipt")
	case ev.split():
		return passed("%d requests and replies are the same at both ends, but for handoff fields and usage", compared)
	default:
		return passed("%d requests and replies are the same bytes at both ends", compared)
	}
}

func (ev *cellEvidence) sameRequest(r request, w worker, receipt recorder.Receipt) bool {
	if !ev.split() && !bytes.Contains(receipt.Request, []byte(rankMember)) {
		return bytes.Equal(r.Request, receipt.Request)
	}
	edited := []string{rankMember}
	if ev.split() {
		edited = append(edited, handoffMembers[w.Kind]...)
	}
	if ev.split() && w.Role != ev.decoders[0].Role {
		edited = append(edited, prefillMembers[w.Kind]...)
	}
	return sameBut(r.Request, receipt.Request, edited...)
}

func (ev *cellEvidence) sameReply(r request, receipt recorder.Receipt) bool {
	if equal := bytes.Equal(r.Reply, receipt.Reply); equal || !ev.split() {
		return equal
	}
	if !r.Events {
		return sameBut(r.Reply, receipt.Reply, "usage") && sameCounts(r, receipt)
	}
	same := func(a, b client.Event) bool {
		return a.Name == b.Name && (bytes.Equal(a.Data, b.Data) || sameBut(a.Data, b.Data, "usage"))
	}
	return slices.EqualFunc(slices.Collect(client.Events(r.Reply)), slices.Collect(client.Events(receipt.Reply)), same) && sameCounts(r, receipt)
}

// sameCounts compares usage. Cached tokens may differ, since the client gets the prefill's count of them.
func sameCounts(r request, receipt recorder.Receipt) bool {
	got, sent := r.Answer().Usage, receipt.Answer().Usage
	return got.Prompt == sent.Prompt && got.Completion == sent.Completion
}

// sameBut reports whether two objects have the same members, in the same order and spelling, apart from some.
func sameBut(a, b []byte, apart ...string) bool {
	first, ok := membersBut(a, apart)
	second, alsoOK := membersBut(b, apart)
	return ok && alsoOK && slices.Equal(first, second)
}

func membersBut(object []byte, apart []string) (members []string, ok bool) {
	// gjson alone would accept broken JSON, and a member that is there twice.
	if value := jsontext.Value(object); value.Kind() != '{' || !value.IsValid(jsontext.AllowInvalidUTF8(true)) {
		return nil, false
	}
	for name, value := range gjson.ParseBytes(object).ForEach {
		if !slices.Contains(apart, name.Str) {
			members = append(members, name.Str, value.Raw)
		}
	}
	return members, true
}
