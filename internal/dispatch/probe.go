package dispatch

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/warmgate/warmgate/internal/openai"
)

// Probe sends a request of the router's own to one rank of a site, by the path that clients' requests
// take. It is not retried, and stays out of the request metrics.
func (d *Dispatcher) Probe(ctx context.Context, site *Site, rank int, path string, body []byte) (status int, usage openai.Usage, err error) {
	x := &Exchange{}
	d.Begin(x, time.Now())
	x.probing, x.probeRank = true, site.targets[rank]
	x.Method, x.Target, x.Header = []byte(http.MethodPost), []byte(path), []byte("Content-Type: application/json\r\nUser-Agent: warmgate\r\n")
	x.Route, _ = openai.Match(x.Target)
	x.claim.holder = site.replica
	defer context.AfterFunc(ctx, x.Abort)()
	defer x.End()
	problem := x.View.Parse(x.Route, nil, body)
	if problem == nil {
		problem = x.Start()
	}
	if problem != nil {
		return 0, usage, errors.New(problem.Message)
	}
	err = x.Relay(io.Discard)
	return x.Status, x.Usage, err
}
