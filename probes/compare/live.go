package compare

import (
	"errors"

	"github.com/warmgate/warmgate/probes/internal/live"
	"github.com/warmgate/warmgate/probes/result"
)

// stopLive stops the live service, once. It is called only when an arm is about to start, so that a run with nothing to
// do disturbs nothing.
func (c *campaign) stopLive() error {
	if c.Live == nil || c.stopped {
		return nil
	}
	c.stopped = true
	l, err := c.Ledger()
	if err != nil {
		return err
	}
	if c.stopGuard, err = c.startGuard(); err != nil {
		return err
	}
	c.restore, err = live.Controller{Ledger: l, Connector: c.Connector, Say: c.Say}.Stop(*c.Live, c.Plan.Dir)
	if c.restore != nil {
		err = errors.Join(err, c.setLive(result.LiveBoundary{MutationPerformed: true, Restored: new(false), Detail: "the campaign has not restored it; see guard.log, or run `warmgate probe recover`"}))
	}
	return err
}

func (c *campaign) restoreLive() error {
	if c.stopGuard != nil {
		defer c.stopGuard()
	}
	if c.restore == nil {
		return nil
	}
	boundary := result.LiveBoundary{MutationPerformed: true, Restored: new(true), Detail: "its restore line ran, and each address of its check gave a normal answer"}
	if err := c.restore(); err != nil {
		boundary.Restored, boundary.Detail = new(false), err.Error()
	}
	return c.setLive(boundary)
}
