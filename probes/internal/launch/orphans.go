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
		err = errors.Join(err, stopIfOrphan(&reservation{ledger: l, holding: h}, grace, say))
	}
	return err
}

func stopIfOrphan(r *reservation, grace time.Duration, say func(string, ...any)) error {
	me, err := Self()
	if err != nil {
		return err
	}
	if r.record, err = decode(r.holding); err != nil {
		return err
	}
	if alive, known := r.Owner.Alive(); !known || alive && !r.Abandoned {
		return nil
	}
	if r.Owner.Boot != me.Boot {
		return r.release(nil) // No process outlives a reboot, and the recorded ids may be in use again.
	}
	// Only one probe can adopt the reservation. If that one dies too, the reservation is an orphan again.
	former := r.Owner.PID
	r.Owner = me
	r.Abandoned = false
	if err := r.save(); errors.Is(err, errTakenOver) {
		return nil
	} else if err != nil {
		return err
	}
	say("%s: stopping what process %d left behind", r.Deployment, former)
	return r.release(r.stopWorkers(grace, say))
}
