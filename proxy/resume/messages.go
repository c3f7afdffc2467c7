package resume

import (
	"crypto/rand"
	"fmt"
	"strings"
)

// blockTypes names each kind's content block, its deltas, and their member that has the text.
var blockTypes = [...]struct{ block, delta, member string }{
	reasoning: {"thinking", "thinking_delta", "thinking"},
	content:   {"text", "text_delta", "text"},
	arguments: {"tool_use", "input_json_delta", "partial_json"},
}

// stopReasons translates a chat's finish reasons.
var stopReasons = map[string]string{"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}

// messagesFormat is a stream of the Messages API.
type messagesFormat struct {
	blocks, calls int
	open          bool // the last block is, and has this kind
	kind          kind
	signed        bool
	finished      bool

	finish string // of a chat, until its usage has come
	out    []byte
}

func (m *messagesFormat) read(event raw) (u update, err error) {
	block := event.get("content_block")
	switch event.get("type").text() {
	case "message_start":
		u.usage = event.get("message", "usage")
	case "content_block_start":
		m.open, m.signed = false, false
		for k, names := range blockTypes {
			if names.block == block.get("type").text() {
				m.open, m.kind = true, kind(k)
			}
		}
		m.blocks++
		switch {
		case !m.open || block.get("input").isSet():
			return u, errUnknownPart
		case m.kind == arguments:
			u.pieces = []piece{{kind: arguments, call: m.calls, opens: &call{id: block.get("id").text(), name: block.get("name").text()}}}
			m.calls++
		default:
			u.add(m.kind, block.get(blockTypes[m.kind].member))
		}
	case "content_block_delta":
		delta, names := event.get("delta"), blockTypes[m.kind]
		switch deltaType := delta.get("type").text(); {
		case !m.open || event.get("index").count() != m.blocks-1:
			return u, unfaithful("its content blocks overlap")
		case deltaType == "signature_delta":
			m.signed = true
		case deltaType != names.delta:
			return u, errUnknownPart
		case m.kind == arguments:
			u.pieces = []piece{{kind: arguments, call: m.calls - 1, text: delta.get(names.member).text()}}
		default:
			u.add(m.kind, delta.get(names.member))
		}
	case "content_block_stop":
		m.open = false
	case "message_delta":
		u.finish, u.usage = event.get("delta", "stop_reason").text(), event.get("usage")
		m.finished = m.finished || u.finish != ""
	case "message_stop":
		u.last = true
	}
	return u, nil
}

func (m *messagesFormat) write(u update, source raw) ([]byte, error) {
	m.out = m.out[:0]
	for _, p := range u.pieces {
		if err := m.writePiece(p); err != nil {
			return nil, err
		}
	}
	if source == nil && u.finish != "" {
		if m.finish = stopReasons[u.finish]; m.finish == "" {
			return nil, unfaithful("its finish reason has no stop reason")
		}
	}
	switch {
	case m.finished:
	case source != nil && u.finish != "":
		m.closeBlock()
		m.emit("message_delta", "delta", source.get("delta"), "usage", u.usage)
	case m.finish != "" && u.usage != nil:
		m.closeBlock()
		m.emit("message_delta", "delta", object("stop_reason", m.finish, "stop_sequence", null), "usage", u.usage)
	}
	if u.last && !m.finished {
		return nil, unfaithful("the new replica gave no usage")
	}
	if u.last {
		m.emit("message_stop")
	}
	return m.out, nil
}

func (m *messagesFormat) writePiece(p piece) error {
	names, continues := blockTypes[p.kind], m.open && m.kind == p.kind
	switch {
	case p.opens != nil:
		m.closeBlock()
		m.emit("content_block_start", "index", m.blocks, "content_block", object("type", names.block, "id", p.opens.id, "name", p.opens.name, "input", raw("{}")))
	case p.kind == arguments && (!continues || p.call != m.calls-1):
		return errCallReopened
	case p.kind == content && m.open && m.kind == arguments && strings.TrimSpace(p.text) == "":
		return nil // A chat can have white space between the pieces of a call, where a block cannot.
	case !continues || m.signed:
		m.closeBlock()
		block := object("type", names.block, names.member, "")
		if p.kind == reasoning {
			block = block.with(set("signature", ""))
		}
		m.emit("content_block_start", "index", m.blocks, "content_block", block)
	}
	if p.text != "" {
		m.emit("content_block_delta", "index", m.blocks-1, "delta", object("type", names.delta, names.member, p.text))
	}
	return nil
}

func (m *messagesFormat) closeBlock() {
	if !m.open {
		return
	}
	if m.kind == reasoning && !m.signed { // Clients expect a signature, and the engines' own are random too.
		m.emit("content_block_delta", "index", m.blocks-1, "delta", object("type", "signature_delta", "signature", rand.Text()))
	}
	m.emit("content_block_stop", "index", m.blocks-1)
}

func (m *messagesFormat) emit(eventType string, members ...any) {
	event := object(append([]any{"type", eventType}, members...)...)
	_, _ = m.read(event) // It is one of ours.
	m.out = fmt.Appendf(m.out, "event: %s\ndata: %s\n\n", eventType, event)
}
