package dispatch

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/pd"
)

// Probe sends a request of the router's own to one rank of a site, by the path that clients' requests
// take. It is not retried, and stays out of the request metrics.
func (d *Dispatcher) Probe(ctx context.Context, site *Site, rank int, path string, body []byte) (status int, usage inference.Usage, err error) {
	x := &Exchange{}
	d.Begin(x, time.Now())
	x.probed = site.targets[rank]
	x.Method, x.Target, x.Header = []byte(http.MethodPost), []byte(path), []byte("Content-Type: application/json\r\nUser-Agent: warmgate\r\n")
	x.Route, _ = openai.Match(x.Target)
	defer context.AfterFunc(ctx, x.Abort)()
	defer x.End()
	problem := x.View.Parse(x.Route, nil, body)
	if problem == nil {
		x.aimAt(site)
		problem = x.Start()
	}
	if problem != nil {
		return 0, usage, errors.New(problem.Message)
	}
	err = x.Relay(io.Discard)
	return x.Status, x.Usage, err
}

// aimAt sends a probe whole where the engine takes that, which leaves no blocks waiting for a decoder.
func (x *Exchange) aimAt(site *Site) {
	if protocol := pd.For(string(site.kind)); site.replica.Role == config.Prefill && protocol != nil && !protocol.Traits().ServesWhole {
		x.claim.model, x.claim.split, x.claim.prefill = string(x.View.Model), true, site.replica
	} else {
		x.claim.holder = site.replica
	}
}
