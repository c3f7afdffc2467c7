package sim

func (x *exchange) tokenize() error {
	if x.cfg.NoTokenize {
		return x.notFound()
	}
	var req struct {
		modelSelector
		conversation

		Prompt *string `json:"prompt"`
	}
	if err := x.decodeAndCheckModel(&req, &req.Model); err != nil {
		return err
	}
	var p prompt
	var err error
	if req.Prompt != nil {
		p = textPrompt(*req.Prompt)
	} else if p, err = x.chatPrompt(req.conversation); err != nil {
		return err
	}
	return x.reply(object{"count": len(p.tokens), "max_model_len": x.cfg.MaxModelLen, "tokens": p.tokens, "token_strs": nil})
}

func (x *exchange) detokenize() error {
	var req struct {
		modelSelector

		Tokens []int `json:"tokens"`
	}
	if err := x.decodeAndCheckModel(&req, &req.Model); err != nil {
		return err
	}
	for _, id := range req.Tokens {
		if !vocabulary().has(id) {
			return badRequest("tokens", "Token id %d is out of vocabulary.", id)
		}
	}
	return x.reply(object{"prompt": vocabulary().decode(req.Tokens)})
}
