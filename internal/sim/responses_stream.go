package sim

// responseEvents writes the events of one streamed response.
type responseEvents struct {
	sent  int
	open  *part
	index int // of the open item, or else of the next
}

func (x *exchange) streamResponse(r response) error {
	var e responseEvents
	f := framing{named: true} // vLLM fails to make its own error event here.
	if x.isSGLang() {
		f.failure = func(err *apiError) object {
			failed := r.body().with(object{"status": "failed", "error": object{"code": "server_error", "message": err.message}})
			return object{"type": "response.failed", "sequence_number": e.sent, "response": failed}
		}
	}
	return x.stream(r.job, f, streamer{
		begin: func(s *stream) {
			e.send(s, "created", object{"response": r.body()})
			e.send(s, "in_progress", object{"response": r.body()})
		},
		token: func(s *stream, t token) {
			for _, d := range t.deltas {
				if d.opens {
					e.closeItem(s)
					e.openItem(s, d.part)
				}
				if d.added != "" {
					e.sendText(s, "delta", object{"delta": d.added})
				}
			}
		},
		end: func(s *stream) {
			done := x.conclude(r)
			e.closeItem(s)
			e.send(s, x.lastEvent(done), object{"response": done.body()})
		},
	})
}

func (e *responseEvents) send(s *stream, kind string, fields object) {
	e.sent++ // A fault may add the next event before send returns.
	s.send(fields.with(object{"type": "response." + kind, "sequence_number": e.sent - 1}))
}

// inItem adds the members that place an event in the open item.
func (e *responseEvents) inItem(fields object) object {
	if e.open.kind != callPart {
		fields["content_index"] = 0
	}
	return fields.with(object{"item_id": itemID(e.open), "output_index": e.index})
}

// sendText sends the delta or done event of the open item's text.
func (e *responseEvents) sendText(s *stream, stage string, fields object) {
	switch e.open.kind {
	case reasoningPart:
		e.send(s, "reasoning_text."+stage, e.inItem(fields))
	case callPart:
		e.send(s, "function_call_arguments."+stage, e.inItem(fields))
	default:
		e.send(s, "output_text."+stage, e.inItem(fields.with(object{"logprobs": []object{}})))
	}
}

func (e *responseEvents) openItem(s *stream, p *part) {
	e.open = p
	e.send(s, "output_item.added", object{"output_index": e.index, "item": addedItem(p)})
	if p.kind == callPart {
		return
	}
	empty := contentPart(p, "")
	if p.kind == textPart {
		empty["logprobs"] = []object{}
	}
	e.send(s, "content_part.added", e.inItem(object{"part": empty}))
}

func (e *responseEvents) closeItem(s *stream) {
	p := e.open
	switch {
	case p == nil:
		return
	case p.kind == callPart:
		e.sendText(s, "done", object{"name": p.tool, "arguments": string(p.text)})
	default:
		e.sendText(s, "done", object{"text": string(p.text)})
		e.send(s, "content_part.done", e.inItem(object{"part": contentPart(p, string(p.text))}))
	}
	e.send(s, "output_item.done", object{"output_index": e.index, "item": doneItem(p)})
	e.open = nil
	e.index++
}
