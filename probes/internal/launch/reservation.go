package launch

import (
	"errors"
	"os"
	"sync"

	"github.com/warmgate/warmgate/probes/internal/ledger"
)

// A reservation is a launch's record in the ledger, owned by this process. It holds the launch's ports and GPUs.
type reservation struct {
	record
	ledger  *ledger.Ledger
	mu      sync.Mutex
	holding ledger.Holding
}

var errTakenOver = errors.New("another process has taken over this launch in the ledger")

func (r *reservation) update(worker int, change func(*workerRecord)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.Workers[worker])
	return r.save()
}

func (r *reservation) save() error {
	encoded, err := r.encode()
	if err != nil {
		return err
	}
	amended, err := r.ledger.Amend(r.holding, encoded)
	if err != nil {
		return err
	}
	if !amended {
		return errTakenOver
	}
	r.holding.Record = encoded
	return nil
}

// release gives up the reservation. If processes survive, it stays in the ledger so that a later run can stop them.
func (r *reservation) release(survivors error) error {
	removed := os.RemoveAll(r.scratch())
	if survivors != nil {
		r.Abandoned = true
		return errors.Join(survivors, removed, r.save())
	}
	return errors.Join(removed, r.ledger.Release(r.holding.ID))
}
