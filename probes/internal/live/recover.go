package live

import (
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/ledger"
)

// Recover restores the services of this host's dead probes. Each is tried once, so that a wrong line cannot bar every later run.
func (c Controller) Recover() error {
	held, err := c.Ledger.Holdings(holdingKind)
	for _, h := range held {
		j := journal{id: h.ID}
		if json.Unmarshal([]byte(h.Record), &j) != nil || j.Version != journalVersion {
			c.Say("a stopped live service was recorded by another version of warmgate, which must restore it")
			continue
		}
		if j.Owner.Dead() {
			err = errors.Join(err, c.adopt(h, &j))
		}
	}
	return err
}

// adopt restores a dead probe's service. It takes over the journal first, so that no other process restores it too.
func (c Controller) adopt(h ledger.Holding, j *journal) (err error) {
	if j.Owner, err = launch.Self(); err != nil {
		return err
	}
	if ours, err := c.Ledger.Amend(h, j.encode()); !ours {
		return err
	}
	if j.Line != nil {
		launch.AwaitLine(*j.Line, j.timeout()) // A stop that ended after the restore would leave the service down.
	}
	if err = c.restore(j); err != nil {
		err = fmt.Errorf("%w; it will not be tried again, so restore it yourself", err)
	}
	return errors.Join(err, c.Ledger.Release(h.ID))
}
