package launch

import (
	"errors"
	"os"
	"sync"

	"github.com/warmgate/warmgate/probes/internal/ledger"
)

// A reservation is a launch's record in the ledger, owned by this process. It holds the launch's ports and GPUs.
type claim struct {
	record
	ledger  *ledger.Ledger
	mu      sync.Mutex
	holding ledger.Holding
}

var errTaken = errors.New("another process has taken over this launch in the ledger")

func (c *claim) amend(worker int, change func(*workerRecord)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.Workers[worker])
	return c.save()
}

func (c *claim) save() error {
	encoded, err := c.encode()
	if err != nil {
		return err
	}
	amended, err := c.ledger.Amend(c.holding, encoded)
	if err != nil {
		return err
	}
	if !amended {
		return errTaken
	}
	c.holding.Record = encoded
	return nil
}

// release gives up the reservation. If processes survive, it stays in the ledger so that a later run can stop them.
func (c *claim) settle(survivors error) error {
	removed := os.RemoveAll(c.scratch())
	if survivors != nil {
		c.Abandoned = true
		return errors.Join(survivors, removed, c.save())
	}
	return errors.Join(removed, c.ledger.Release(c.holding.ID))
}
