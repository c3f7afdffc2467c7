package launch

import (
	"errors"
	"time"

	"github.com/warmgate/warmgate/probes/internal/ledger"
)

// StopOrphans stops what dead probes of this host have left behind. say may be called from many goroutines.
func StopOrphans(l *ledger.Ledger, say func(string, ...any)) error {
	return stopOrphans(l, defaultGrace, say)
}

func stopOrphans(l *ledger.Ledger, grace time.Duration, say func(string, ...any)) error {
	held, err := l.Holdings(holdingKind)
	for _, h := range held {
		err = errors.Join(err, stopIfOrphan(&claim{ledger: l, holding: h}, grace, say))
	}
	return err
}

func stopIfOrphan(c *claim, grace time.Duration, say func(string, ...any)) error {
	me, err := Self()
	if err != nil {
		return err
	}
	if c.record, err = decode(c.holding); err != nil {
		return err
	}
	if alive, known := c.Owner.Alive(); !known || alive && !c.Abandoned {
		return nil
	}
	if c.Owner.Boot != me.Boot {
		return c.settle(nil) // No process outlives a reboot, and the recorded ids may be in use again.
	}
	// Only one probe can adopt the reservation. If that one dies too, the reservation is an orphan again.
	former := c.Owner.PID
	c.Owner = me
	c.Abandoned = false
	if err := c.save(); errors.Is(err, errTaken) {
		return nil
	} else if err != nil {
		return err
	}
	say("%s: stopping what process %d left behind", c.Deployment, former)
	return c.settle(c.stopWorkers(grace, say))
}
