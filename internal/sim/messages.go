package sim

import "encoding/json/jsontext"

// messagesRequest is a request of Anthropic's Messages API.
type messagesRequest struct {
	modelSelector
	reusedPrompt

	System     blocks          `json:"system"`
	Messages   []anthropicTurn `json:"messages"`
	Tools      []anthropicTool `json:"tools"`
	ToolChoice struct {
		Type string `json:"type"`
		Name string `json:"name"`
	} `json:"tool_choice"`
	Thinking struct {
		Type string `json:"type"`
	} `json:"thinking"`
	OutputConfig struct {
		Effort string         `json:"effort"`
		Format responseFormat `json:"format"`
	} `json:"output_config"`
	Arguments   templateArguments `json:"chat_template_kwargs"`
	MaxTokens   *int              `json:"max_tokens"`
	Temperature float64           `json:"temperature"`
	Stop        []string          `json:"stop_sequences"`
	Stream      bool              `json:"stream"`

	chat conversation // what the engine makes of it
}

func (x *exchange) decodeMessages() (req messagesRequest, p prompt, err error) {
	if err := x.decode(&req); err != nil {
		return req, p, err
	}
	if req.chat, err = x.messagesChat(req); err != nil {
		return req, p, err
	}
	p, err = x.chatPrompt(req.chat)
	return req, p, err
}

func (x *exchange) messages() error {
	req, p, err := x.decodeMessages()
	if err != nil {
		return err
	}
	if req.MaxTokens == nil {
		return schemaError("Field required: max_tokens")
	}
	if p, err = x.reuse(req.reusedPrompt, p); err != nil {
		return err
	}
	j, err := x.newGeneration(jobSpec{
		modelSelector: req.modelSelector, id: x.requestID(), prompts: []prompt{p}, limit: req.MaxTokens,
		Temperature: req.Temperature, Stop: req.Stop, constraints: req.chat.constraints(req.OutputConfig.Format),
	})
	if err != nil {
		return err
	}
	if req.Stream {
		return x.streamMessage(j)
	}
	if err := x.generate(j); err != nil {
		return err
	}
	var content []object
	for _, part := range j.sequences[0].answer.parts {
		block := messageBlock(part, string(part.text))
		if part.kind == reasoningPart && !x.isSGLang() {
			block["signature"] = part.id
		}
		content = append(content, block)
	}
	if content == nil {
		content = []object{messageBlock(&part{}, "")}
	}
	return x.reply(anthropicMessage(j).with(j.replyFields).with(x.messageEnding(j.sequences[0])).with(object{
		"content": content, "usage": x.anthropicUsage(j.usage()),
	}))
}

// messageBlock returns a part as a content block with that text. Arguments that are not JSON are left out.
func messageBlock(p *part, text string) object {
	switch p.kind {
	case reasoningPart:
		return object{"type": "thinking", "thinking": text}
	case callPart:
		input := jsontext.Value(text)
		if !input.IsValid() {
			input = jsontext.Value("{}")
		}
		return object{"type": "tool_use", "id": "call_" + p.id, "name": p.tool, "input": input}
	default:
		return object{"type": "text", "text": text}
	}
}

func messageDelta(d delta) object {
	switch d.kind {
	case reasoningPart:
		return object{"type": "thinking_delta", "thinking": d.added}
	case callPart:
		return object{"type": "input_json_delta", "partial_json": d.added}
	default:
		return object{"type": "text_delta", "text": d.added}
	}
}

func (x *exchange) streamMessage(j *job) error {
	q := j.sequences[0]
	var open *part
	index := -1
	closeBlock := func(send func(object)) {
		closed := open
		if closed == nil {
			return
		}
		open = nil
		if closed.kind == reasoningPart && !x.isSGLang() { // SGLang signs nothing.
			send(object{"type": "content_block_delta", "index": index, "delta": object{"type": "signature_delta", "signature": closed.id}})
		}
		send(object{"type": "content_block_stop", "index": index})
	}
	events := streamer{
		token: func(s *stream, t token) {
			if t.first {
				start := object{"content": []object{}, "usage": object{"input_tokens": q.promptTokens, "output_tokens": 0}}
				s.send(object{"type": "message_start", "message": anthropicMessage(j).with(start).withNulls("stop_reason", "stop_sequence")})
			}
			for _, d := range t.deltas {
				if d.opens {
					closeBlock(s.send)
					open, index = d.part, index+1
					s.send(object{"type": "content_block_start", "index": index, "content_block": messageBlock(d.part, "")})
				}
				if d.added != "" {
					s.send(object{"type": "content_block_delta", "index": index, "delta": messageDelta(d)})
				}
			}
		},
		end: func(s *stream) {
			closeBlock(s.send)
			s.send(object{"type": "message_delta", "delta": object{"stop_sequence": nil}.with(x.messageEnding(q)), "usage": x.anthropicUsage(j.usage())})
			s.send(object{"type": "message_stop"})
		},
	}
	if x.isSGLang() {
		events.aroundError = func(s *stream, report func()) {
			closeBlock(s.writeEvent)
			report()
			s.writeEvent(object{"type": "message_stop"})
		}
	}
	return x.stream(j, framing{named: true, failure: x.messagesEvent}, events)
}

func (x *exchange) countTokens() error {
	req, p, err := x.decodeMessages()
	if err != nil {
		return err
	}
	if _, err := x.adapter(req.Model); err != nil {
		return err
	}
	return x.reply(object{"input_tokens": len(p.tokens), "context_management": object{"original_input_tokens": len(p.tokens)}})
}

// messageEnding says why a message ended. For an aborted one vLLM gives no reason, and SGLang that of a good one.
// SGLang does not tell of a stop string.
func (x *exchange) messageEnding(q *sequence) object {
	var reason any
	switch {
	case q.callsTool():
		reason = "tool_use"
	case q.stopString != "" && !x.isSGLang():
		return object{"stop_reason": "stop_sequence", "stop_sequence": q.stopString}
	case q.finishReason == "length":
		reason = "max_tokens"
	case q.finishReason == "stop" || x.isSGLang():
		reason = "end_turn"
	}
	return object{"stop_reason": reason}
}

func anthropicMessage(j *job) object {
	return object{"id": "chatcmpl-" + j.id, "type": "message", "role": "assistant", "model": j.model}
}

// anthropicUsage leaves tokens read from or added to the cache out of input_tokens, as that API does.
// SGLang counts only those read, and says nothing of them on a miss.
func (x *exchange) anthropicUsage(u usage) object {
	switch {
	case u.hidesCache || x.isSGLang() && u.cached == 0:
		return object{"input_tokens": u.prompt, "output_tokens": u.output}
	case x.isSGLang():
		return object{"input_tokens": u.prompt - u.cached, "output_tokens": u.output, "cache_read_input_tokens": u.cached}
	}
	return object{
		"input_tokens": u.prompt - u.cached - u.stored, "output_tokens": u.output,
		"cache_read_input_tokens": u.cached, "cache_creation_input_tokens": u.stored,
	}
}
