package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/routing"
)

// SendPinned posts a request of the router's own to one rank of a replica, by the path that
// clients' requests take, and discards the answer. It is not retried elsewhere, and not traced.
func (s *Server) SendPinned(ctx context.Context, pin routing.Pin, path string, body []byte) (outcome routing.Outcome, err error) {
	f := new(forwarder)
	f.begin(s)
	defer context.AfterFunc(ctx, f.Abort)()
	defer func() { f.end(outcome) }()

	request := &f.request
	request.routed.Pin = &pin
	request.method, request.target = []byte(http.MethodPost), []byte(path)
	request.header = []byte("Content-Type: application/json\r\nUser-Agent: warmgate\r\n")
	if request.route, _ = openai.Match(request.target); request.route == nil {
		return outcome, errors.New("the router does not serve " + path)
	}
	refusal := request.view.Parse(request.route, nil, body)
	if refusal == nil {
		refusal = f.start()
	}
	if refusal != nil {
		return routing.Outcome{Status: refusal.Status, Cause: refusal.Code}, refusal
	}
	return f.answer.relay(io.Discard)
}
