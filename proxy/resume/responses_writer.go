package resume

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/warmgate/warmgate/internal/openai"
)

func (r *responsesFormat) write(u update, source raw) ([]byte, error) {
	r.out = r.out[:0]
	for _, p := range u.pieces {
		if err := r.writePiece(p); err != nil {
			return nil, err
		}
	}
	if u.finish != "" {
		r.finish = u.finish
	}
	r.usage = u.usage.or(r.usage)
	if !u.last {
		return r.out, nil
	}
	eventType, ending := r.finish, source.get("response")
	switch {
	case source != nil:
	case r.finish == "length":
		eventType, ending = "response.incomplete", object("status", "incomplete", "incomplete_details", object("reason", "max_output_tokens"))
	default:
		eventType, ending = "response.completed", object("status", "completed")
	}
	// An item that was cut short keeps the status that its engine gives it.
	status := encode("completed")
	if items := ending.get("output").elements(); len(items) > 0 {
		status = items[len(items)-1].get("status").or(status)
	} else if source == nil {
		status = ending.get("status")
	}
	r.closeItem(status)
	response := r.response.with(
		set("status", ending.get("status")), set("incomplete_details", ending.get("incomplete_details").or(null)),
		set("output", r.output), set("usage", r.usage.or(null)),
	)
	r.emit(eventType, "response", response)
	return r.out, nil
}

func (r *responsesFormat) writePiece(p piece) error {
	continues := r.item != nil && r.item.kind() == p.kind && !r.item.textDone
	switch {
	case p.opens != nil:
		r.addItem(p.opens.item.or(object(
			"type", "function_call", "id", newID("fc"), "call_id", p.opens.id, "name", p.opens.name, "arguments", "", "status", "in_progress")))
	case p.kind == arguments && (!continues || p.call != r.calls-1):
		return errCallReopened
	case continues:
	case p.kind == reasoning:
		r.addItem(object("type", "reasoning", "id", newID("rs"), "summary", emptyList, "status", "in_progress"))
	case r.item != nil && r.item.kind() == arguments && strings.TrimSpace(p.text) == "":
		return nil // A chat can have white space between the pieces of a call, where an item cannot.
	default:
		r.addItem(object("type", "message", "id", newID("msg"), "role", "assistant", "content", emptyList, "status", "in_progress"))
	}
	it := r.item
	if it.part == nil && it.text.Len() == 0 && p.kind != arguments {
		r.emitInItem(contentPart+".added", "part", it.emptyPart())
	}
	if p.text != "" {
		r.emitInItem(it.events+".delta", "delta", p.text, "logprobs", it.logprobs())
	}
	return nil
}

func newID(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()) }

func (it *item) emptyPart() raw {
	if it.kind() == content {
		return object("type", "output_text", "text", "", "annotations", emptyList)
	}
	return object("type", "reasoning_text", "text", "")
}

// logprobs is the member that the API requires of output text, and of nothing else.
func (it *item) logprobs() raw {
	if it.kind() == content {
		return emptyList
	}
	return nil
}

func (r *responsesFormat) addItem(added raw) {
	r.closeItem(encode("completed"))
	r.emit("response.output_item.added", "output_index", len(r.output), "item", added)
}

// closeItem sends those of the open item's closing events that the client has not had.
func (r *responsesFormat) closeItem(status raw) {
	it := r.item
	if it == nil {
		return
	}
	text, member := it.text.String(), textEvents[it.events].member
	part := it.part.or(it.emptyPart()).with(set("text", text))
	if !it.textDone && (it.part != nil || text != "" || it.kind() == arguments) {
		r.emitInItem(it.events+".done", member, text, "logprobs", it.logprobs(), "name", it.added.get("name"))
	}
	if it.part != nil && !it.partDone {
		r.emitInItem(it.partEvents+".done", "part", part)
	}
	whole := set("content", []raw{part})
	switch {
	case it.kind() == arguments:
		whole = set(member, text)
	case it.partEvents == summaryPart:
		whole = set("summary", []raw{part})
	}
	r.emit("response.output_item.done", "output_index", len(r.output), "item", it.added.with(whole, openai.Replace("status", status)))
}

func (r *responsesFormat) emitInItem(eventType string, members ...any) {
	it := r.item
	members = append(members, "item_id", it.added.get("id"), "output_index", len(r.output))
	switch {
	case it.partEvents == summaryPart:
		members = append(members, "summary_index", 0)
	case it.kind() != arguments:
		members = append(members, "content_index", 0)
	}
	r.emit(eventType, members...)
}

func (r *responsesFormat) emit(eventType string, members ...any) {
	event := object(append([]any{"type", eventType, "sequence_number", r.sequence}, members...)...)
	_, _ = r.read(event) // It is one of ours.
	r.out = fmt.Appendf(r.out, "event: %s\ndata: %s\n\n", eventType, event)
}
