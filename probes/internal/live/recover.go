package live

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/report"
	"github.com/warmgate/warmgate/probes/result"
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
	// While the journal is held, no later campaign can have stopped the service, so a result that says it is down is this one's.
	if err := amendResult(j.Out, Boundary(err)); err != nil {
		c.Say("the campaign's result still says that the service is down: %v", err)
	}
	return errors.Join(err, c.Ledger.Release(h.ID))
}

// amendResult records a recovery in the campaign's result and reports, unless those have been removed or replaced.
func amendResult(out string, boundary result.LiveBoundary) error {
	if out == "" {
		return nil
	}
	saved, err := result.Read(filepath.Join(out, result.Name(&result.Campaign{})+".json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	campaign, ok := saved.(*result.Campaign)
	if !ok || campaign.Live.StatusOnceRestored == "" {
		return nil
	}
	campaign.SetLive(boundary)
	campaign.Written = time.Now().UTC().Truncate(time.Second)
	return report.Save(out, campaign)
}
