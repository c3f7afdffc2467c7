package compare

import (
	"errors"

	"github.com/warmgate/warmgate/probes/internal/live"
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
	controller := live.Controller{Ledger: l, Connector: c.Connector, Say: c.Say}
	c.restore, err = controller.Stop(*c.Live, c.Plan.Dir, c.Setup.Out, func() error {
		return c.setLive(live.Boundary(errors.New("the campaign has not restored it; see guard.log, or run `warmgate probe recover`")))
	})
	return err
}

func (c *campaign) restoreLive() error {
	if c.stopGuard != nil {
		defer c.stopGuard()
	}
	if c.restore == nil {
		return nil
	}
	return c.setLive(live.Boundary(c.restore()))
}
