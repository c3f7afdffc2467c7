package sim

// messagesRequest is a request of Anthropic's Messages API.
type messagesRequest struct {
	modelSelector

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
		Effort string `json:"effort"`
	} `json:"output_config"`
	Arguments templateArguments `json:"chat_template_kwargs"`
	MaxTokens *int              `json:"max_tokens"`
	Stream    bool              `json:"stream"`
}

func (x *exchange) decodeMessages() (req messagesRequest, p prompt, err error) {
	if err := x.decode(&req); err != nil {
		return req, p, err
	}
	c, err := x.messagesChat(req)
	if err != nil {
		return req, p, err
	}
	p, err = x.chatPrompt(c)
	p.script = x.toolScript(c)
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
	j, err := x.newGeneration(jobSpec{modelSelector: req.modelSelector, id: x.requestID(), prompts: []prompt{p}, limit: req.MaxTokens})
	if err != nil {
		return err
	}
	if req.Stream {
		return x.streamMessage(j)
	}
	if err := x.generate(j); err != nil {
		return err
	}
	return x.reply(anthropicMessage(j).with(j.replyFields).with(object{
		"content":     []object{j.sequences[0].messageBlock(j.sequences[0].text())},
		"stop_reason": x.stopReason(j),
		"usage":       x.anthropicUsage(j.usage()),
	}))
}

func (x *exchange) streamMessage(j *job) error {
	return x.stream(j, framing{named: true, failure: x.messagesEvent}, streamer{
		token: func(s *stream, t token) {
			if t.first {
				start := object{"content": []object{}, "usage": object{"input_tokens": j.sequences[0].promptTokens, "output_tokens": 0}}
				s.send(object{"type": "message_start", "message": anthropicMessage(j).with(start).withNulls("stop_reason", "stop_sequence")})
				s.send(object{"type": "content_block_start", "index": 0, "content_block": j.sequences[0].messageBlock("")})
			}
			s.send(object{"type": "content_block_delta", "index": 0, "delta": j.sequences[0].messageDelta(t.text)})
		},
		end: func(s *stream) {
			s.send(object{"type": "content_block_stop", "index": 0})
			s.send(object{"type": "message_delta", "delta": object{"stop_reason": x.stopReason(j), "stop_sequence": nil}, "usage": x.anthropicUsage(j.usage())})
			s.send(object{"type": "message_stop"})
		},
	})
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

// stopReason follows the engines for an aborted answer: vLLM gives no reason, and SGLang that of a good one.
func (x *exchange) stopReason(j *job) any {
	switch {
	case j.sequences[0].callsTool():
		return "tool_use"
	case j.sequences[0].finishReason == "stop":
		return "end_turn"
	case j.sequences[0].finishReason != finishAbort:
		return "max_tokens"
	case x.isSGLang():
		return "end_turn"
	default:
		return nil
	}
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
