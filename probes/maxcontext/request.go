package maxcontext

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/probes/internal/client"
	"github.com/warmgate/warmgate/probes/internal/evidence"
	"github.com/warmgate/warmgate/probes/internal/launch"
)

func (m *measurer) chat(text string, answer int, stream bool) []byte {
	members := map[string]any{"max_tokens": answer}
	if m.worker.Kind != inference.Generic { // Others may refuse a member that they do not know.
		members["ignore_eos"] = true
	}
	return client.Chat{Model: m.worker.Model.ID, Text: text, Stream: stream, Profile: m.deployment.Profile, Members: members}.Body()
}

func (m *measurer) post(id string, body []byte) client.Request {
	return client.Request{ID: id, URL: m.router.URL + client.ChatPath, Body: body}
}

func (m *measurer) fresh(filler, answer int, stream bool) client.Request {
	m.sent++
	return m.post(fmt.Sprintf("%03d", m.sent), m.chat(prompt(filler), answer, stream))
}

// add grades one of a trial's exchanges. The first that fails gives the trial its cause.
func (m *measurer) add(t *trial, x client.Exchange, predicted, answer int) *request {
	a := x.Answer()
	r := request{ID: x.ID, SHA256: evidence.Checksum(x.Request), Predicted: predicted, MaxTokens: answer, Status: x.Status, Usage: a.Usage}
	if !x.Events {
		r.Reply = x.Reply
	}
	cause, detail := grade(x, a, predicted-m.estimator.slack())
	if t.Cause == "" {
		t.Cause, t.Detail = cause, m.Hide(detail)
	}
	t.Counted = lower(t.Counted, a.Usage.Prompt+a.Usage.Completion)
	t.Requests = append(t.Requests, r)
	return &t.Requests[len(t.Requests)-1]
}

// notWhole matches the router's error for an answer that the engine aborted, or ended too soon.
var notWhole = regexp.MustCompile(`"code":"(engine_aborted|stream_cut)"`)

// grade returns why an exchange failed, or no cause if it is a proper answer to a prompt of no fewer than least
// tokens.
func grade(x client.Exchange, a client.Answer, least int) (cause launch.Cause, detail string) {
	switch {
	case strings.Contains(x.Error, "--request-timeout"):
		return tooSlow, x.Error
	case x.Status == http.StatusBadGateway && notWhole.Match(x.Reply):
		return badAnswer, a.Fault
	case x.Error != "" || x.Status == http.StatusBadGateway || x.Status == http.StatusGatewayTimeout:
		return cutOff, a.Fault
	case x.Status == http.StatusTooManyRequests || x.Status == http.StatusServiceUnavailable:
		return busy, a.Fault
	case x.Status/100 == 4:
		return refused, a.Fault
	case a.Fault != "":
		return badAnswer, a.Fault
	case a.Usage.Prompt <= 0:
		return noUsage, "the reply does not count its prompt's tokens"
	case a.Usage.Prompt < least:
		return truncated, fmt.Sprintf("it counted %d tokens of a prompt of %d", a.Usage.Prompt, least)
	case a.Finish != "stop" && a.Finish != "length" && a.Finish != "tool_calls":
		return badAnswer, "its finish reason is " + client.Excerpt(a.Finish)
	case a.Usage.Completion <= 0 || !hasText(a):
		return badAnswer, "the answer is empty"
	}
	return "", ""
}

func hasText(a client.Answer) bool { return a.Content != "" || a.Reasoning != "" || len(a.Calls) > 0 }
