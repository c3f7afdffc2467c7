package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/pause"
)

const idlePollInterval = 200 * time.Millisecond

// Draining is the progress of a drain.
type Draining struct {
	InFlight        int      // from all routers
	Moving          bool     // its answers are to go on elsewhere
	Moved, Finished int      // since they were to: the requests that have, and those that have ended in place
	Unconfirmed     []string // routers that have not yet confirmed the drain
	Lost            []string // routers that cannot be reached
	JoinError       string   // if set, there may be routers that this one has never joined
}

func (d Draining) idle() bool { return d.InFlight == 0 && d.Unconfirmed == nil }

// WaitIdle returns once a drained replica has no request in flight from any router. It reports each change until then.
func (c *Client) WaitIdle(ctx context.Context, name string, report func(Draining)) (Draining, error) {
	for last := (Draining{}); ; {
		status, err := c.Status(ctx)
		if err != nil {
			return last, err
		}
		now, err := status.draining(name)
		if err != nil || now.idle() {
			return now, err
		}
		if now.InFlight != last.InFlight || !slices.Equal(now.Unconfirmed, last.Unconfirmed) {
			last = now
			report(now)
		}
		if !pause.For(ctx, idlePollInterval) {
			return last, ctx.Err()
		}
	}
}

func (s Status) draining(name string) (d Draining, err error) {
	for _, replica := range s.Replicas {
		if replica.Name != name {
			continue
		}
		if replica.State != fleet.Draining && replica.State != fleet.Leaving {
			return d, fmt.Errorf("%s is no longer draining: it is %s", name, replica.State)
		}
		d.InFlight += replica.InFlight + replica.Handoffs + replica.PeerInFlight + replica.PeerHandoffs
		d.Moving = d.Moving || replica.Moving
		d.Moved += replica.Moved
		d.Finished += replica.Finished
	}
	if s.Cluster == nil {
		return d, nil
	}
	d.JoinError = s.Cluster.JoinError
	for _, member := range s.Cluster.Members {
		if member.State == cluster.Lost {
			d.Lost = append(d.Lost, member.Name)
		} else if !member.InSync {
			d.Unconfirmed = append(d.Unconfirmed, member.Name)
		}
	}
	return d, nil
}
