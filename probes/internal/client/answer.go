package client

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
)

// MetricsEvent is what TensorRT-LLM sends after [DONE] when it was asked for its timings.
const MetricsEvent = "trtllm.perf_metrics"

// Answer is what a chat reply says, whole or streamed.
type Answer struct {
	Content, Reasoning string
	Finish             string
	Calls              []ToolCall
	Usage              Usage
	// Fault is why the reply is no answer at all: a bad status, an error, a lost connection, malformed data or a missing end.
	Fault string
	// Failed is set if an ordinary client would have seen the fault as an error.
	Failed bool
}

// Usage is the engine's own count of tokens.
type Usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Details    struct {
		Cached *int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

// ToolCall is a function that the model asks for.
type ToolCall struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type message struct {
	Content          string `json:"content"`
	Reasoning        string `json:"reasoning"`
	ReasoningContent string `json:"reasoning_content"`
	ToolCalls        []struct {
		Function ToolCall `json:"function"`
	} `json:"tool_calls"`
}

type chunk struct {
	Usage   *Usage `json:"usage"`
	Choices []struct {
		Message message `json:"message"`
		Delta   message `json:"delta"`
		Finish  string  `json:"finish_reason"`
	} `json:"choices"`
}

// Answer reads the reply.
func (x Exchange) Answer() (a Answer) {
	switch {
	case x.Status == 0:
		a.fail(x.Error)
	case x.Status != 200:
		a.fail(fmt.Sprintf("status %d: %s", x.Status, Excerpt(string(x.Reply))))
	case x.Error != "":
		a.fail("the reply broke off: " + x.Error)
	}
	if x.Status == 200 && x.Events {
		a.addStream(x.Reply)
	} else if x.Status == 200 {
		a.add(x.Reply)
	}
	if x.Status == 200 {
		a.judge(x)
	}
	return a
}

// judge holds the reply to the router's definition of a whole answer.
func (a *Answer) judge(x Exchange) {
	var observer openai.Observer
	observer.Reset(inference.Chat, inference.Generic, x.Events)
	observer.Observe(x.Reply)
	observer.End()
	failure := observer.Failure
	switch {
	case failure == nil:
	case failure.Code == openai.CodeEngineError:
		a.Fault = "an error under status 200: " + Excerpt(failure.Message)
		a.Failed = a.Failed || observer.Raises || !x.Events
	default:
		a.Fault = cmp.Or(a.Fault, "not a whole answer: "+Excerpt(failure.Message))
	}
}

func (a *Answer) fail(fault string) { a.Fault, a.Failed = cmp.Or(a.Fault, fault), true }

// addStream also checks the framing, which a router must leave as it is.
func (a *Answer) addStream(stream []byte) {
	done := 0
	for event := range Events(stream) {
		switch {
		case event.Name == MetricsEvent:
		case string(event.Data) == "[DONE]":
			done++
		case done > 0:
			a.Fault = cmp.Or(a.Fault, "an event came after [DONE]")
		default:
			a.add(event.Data)
		}
	}
	if done != 1 {
		a.Fault = cmp.Or(a.Fault, fmt.Sprintf("the stream has %d [DONE], not one", done))
	}
}

func (a *Answer) add(data []byte) {
	var c chunk
	if json.Unmarshal(data, &c, jsontext.AllowInvalidUTF8(true)) != nil {
		a.Fault = cmp.Or(a.Fault, "not a chat reply: "+Excerpt(string(data)))
		return
	}
	if c.Usage != nil {
		a.Usage = *c.Usage
	}
	for _, choice := range c.Choices {
		a.Finish = cmp.Or(choice.Finish, a.Finish)
		for _, m := range []message{choice.Message, choice.Delta} {
			a.Content += m.Content
			a.Reasoning += cmp.Or(m.Reasoning, m.ReasoningContent)
			for _, call := range m.ToolCalls {
				// Only the first piece of a streamed call has its name.
				if call.Function.Name != "" || len(a.Calls) == 0 {
					a.Calls = append(a.Calls, ToolCall{Name: call.Function.Name})
				}
				a.Calls[len(a.Calls)-1].Arguments += call.Function.Arguments
			}
		}
	}
}

// Excerpt quotes the start of an engine's text.
func Excerpt(text string) string { return fmt.Sprintf("%.200q", strings.TrimSpace(text)) }
