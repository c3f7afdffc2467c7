package sim

import (
	"cmp"
	"context"
	"errors"
)

type responsesRequest struct {
	modelSelector
	reusedPrompt

	ID              string          `json:"request_id"` // vLLM lets a client choose, even an id that is in use
	Input           responsesInput  `json:"input"`
	Instructions    string          `json:"instructions"`
	Tools           []responsesTool `json:"tools"`
	MaxOutputTokens *int            `json:"max_output_tokens"`
	PreviousID      string          `json:"previous_response_id"`
	Store           *bool           `json:"store"` // true if absent
	Background      bool            `json:"background"`
	Stream          bool            `json:"stream"`

	Temperature float64           `json:"temperature"`
	Seed        *int64            `json:"seed"`
	Stop        oneOrMany[string] `json:"stop"`
	Text        struct {
		Format responseFormat `json:"format"`
	} `json:"text"`

	ToolChoice rawJSON           `json:"tool_choice"`
	Arguments  templateArguments `json:"chat_template_kwargs"`
	Reasoning  *struct {
		Effort string `json:"effort"`
	} `json:"reasoning"`
}

func (x *exchange) createResponse() error {
	var req responsesRequest
	if err := x.decode(&req); err != nil {
		return err
	}
	r, err := x.newResponse(req)
	if err != nil {
		return err
	}
	switch {
	case req.Stream:
		return x.streamResponse(r)
	case req.Background:
		return x.startInBackground(r)
	}
	if err := x.generate(r.job); err != nil {
		return err
	}
	return x.reply(x.conclude(r).body().with(r.job.replyFields))
}

// conclude stores a response whose job has ended. vLLM calls an aborted one cancelled only for gpt-oss, as here.
func (x *exchange) conclude(r response) response {
	r = r.completed()
	if r.job.sequences[0].finishReason == finishAbort {
		r.status = "cancelled"
		if x.isSGLang() {
			r.status = "failed"
		}
	}
	return x.responses.put(r)
}

func (x *exchange) newResponse(req responsesRequest) (response, error) {
	r := response{
		id: cmp.Or(req.ID, "resp_"+newID()), status: "in_progress", previousID: req.PreviousID,
		store: req.Store == nil || *req.Store, background: req.Background,
	}
	if len(r.id) > maxResponseID {
		return r, badRequest("request_id", "request_id is over %d bytes.", maxResponseID)
	}
	if len(req.Input) == 0 {
		return r, schemaError("Field required: input")
	}
	if r.background && !r.store {
		return r, badRequest("background", "background can only be used when `store` is true")
	}
	var previous response
	if req.PreviousID != "" {
		var err error
		if previous, err = x.responses.get(req.PreviousID); err != nil {
			return r, err
		}
	}
	p, c, err := x.responsesPrompt(req, previous.history)
	if err == nil {
		p, err = x.reuse(req.reusedPrompt, p)
	}
	if err != nil {
		return r, err
	}
	if x.isSGLang() {
		req.Seed = nil // That route has none.
	}
	r.history, r.limit = c.Messages, *cmp.Or(req.MaxOutputTokens, new(x.cfg.MaxModelLen-len(p.tokens)))
	r.job, err = x.newGeneration(jobSpec{
		modelSelector: req.modelSelector, prompts: []prompt{p}, limit: req.MaxOutputTokens,
		Temperature: req.Temperature, Seed: req.Seed, Stop: req.Stop, constraints: c.constraints(req.Text.Format),
	})
	return r, err
}

// responsesPrompt also returns the chat without its instructions, as a follow-up inherits it.
func (x *exchange) responsesPrompt(req responsesRequest, earlier []message) (prompt, conversation, error) {
	c, err := x.responsesChat(req, earlier)
	if err != nil {
		return prompt{}, c, err
	}
	p, err := x.chatPrompt(c.withSystem(req.Instructions))
	return p, c, err
}

func (x *exchange) startInBackground(r response) error {
	e := x.Engine // the exchange ends before the job does
	if err := r.job.start(x.context()); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(e.ctx)
	r.status, r.cancel = "queued", cancel
	e.responses.put(r)
	e.goroutines.Go(func() {
		defer cancel()
		if err := r.job.follow(ctx, func(token) error { return nil }); errors.Is(err, errClientLeft) {
			e.requests.aborted.Add(1)
			return
		}
		e.responses.put(r.completed())
	})
	return x.reply(r.body())
}

func (x *exchange) getResponse() error {
	r, err := x.responses.get(x.r.PathValue("id"))
	if err != nil {
		return err
	}
	return x.reply(r.body())
}

func (x *exchange) cancelResponse() error {
	r, err := x.responses.cancel(x.r.PathValue("id"))
	if err != nil {
		return err
	}
	return x.reply(r.body())
}
