package queue

import (
	"crypto/rand"
	"encoding/json/v2"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

const runnerDied = "its runner died"

// abandoned reports whether a running task's runner has died. It is false for a runner on another host, which cannot
// be checked from here.
func abandoned(t Task) bool {
	var runner launch.Process
	return t.State == ledger.Running && json.Unmarshal([]byte(t.Runner), &runner) == nil && runner.Dead()
}

// requeued returns t in the waiting state. It keeps its folder, so that the next runner resumes what is there.
func requeued(t Task, why string) Task {
	t.State, t.Reason, t.Runner, t.Started = ledger.Waiting, why, "", time.Time{}
	return t
}

// reclaim returns the tasks of dead runners to the queue.
func reclaim(tx ledger.Tx) error {
	running, err := tx.Tasks(ledger.Running)
	for _, t := range running {
		if abandoned(t) && err == nil {
			err = tx.Update(requeued(t, runnerDied))
		}
	}
	return err
}

// claim marks a task as run by this process. It returns nil if the task is no longer waiting.
func (q *Queue) claim(id int64) (*Task, error) {
	self, err := launch.Self()
	if err != nil {
		return nil, err
	}
	runner, err := json.Marshal(self)
	if err != nil {
		return nil, err
	}
	out, err := filepath.Abs(q.setup.Out)
	if err != nil {
		return nil, err
	}
	return ledger.Read(q.ledger, func(tx ledger.Tx) (*Task, error) {
		t, err := tx.Task(id)
		if err != nil || t.State != ledger.Waiting {
			return nil, err
		}
		t.State = ledger.Running
		t.Reason = ""
		t.Runner = string(runner)
		t.Started = q.now()
		t.Claims++
		if _, err := os.Stat(t.Folder); err != nil { // There is nothing to resume, or it is out of this runner's reach.
			// The random part avoids the results of an earlier try, or of another ledger's task with the same id.
			t.Folder = filepath.Join(out, "tasks", fmt.Sprintf("%d-%.60s-%.6s", t.ID, plan.ProfileOf(t.Model).ID, strings.ToLower(rand.Text())))
		}
		return t, tx.Update(*t)
	})
}

// finishTask stores how a claimed task ended, unless another runner has claimed it since.
func (q *Queue) finishTask(t Task) error {
	return q.ledger.Transact(func(tx ledger.Tx) error {
		stored, err := tx.Task(t.ID)
		if err != nil {
			return err
		}
		if stored.State != ledger.Running || stored.Claims != t.Claims {
			return fmt.Errorf("task %d was taken from this runner", t.ID)
		}
		t.Runner = ""
		return tx.Update(t)
	})
}
