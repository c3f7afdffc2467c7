package ledger

import (
	"strings"
	"time"
)

// State is where a task is in its life.
type State string

// The states. A task is active while it waits or runs.
const (
	Waiting   State = "waiting"
	Running   State = "running"
	Done      State = "done"
	Cancelled State = "cancelled"
	Deferred  State = "deferred"
)

// Task is a case that waits for a host. It holds no command: its runner knows how to start each framework.
type Task struct {
	ID             int64  `json:"id"`
	Account        string `json:"account"`
	Model          string `json:"model"`
	Revision       string `json:"revision"`
	GPUType        string `json:"gpu_type"`
	Framework      string `json:"framework"` // empty for any
	TaskType       string `json:"task_type"`
	Probe          string `json:"probe"`
	Shape          string `json:"shape"`
	TensorParallel int    `json:"tensor_parallel"`
	// Profile is an id in Plan, the file that the task came from. Both are empty for one from a list.
	Profile    string `json:"profile"`
	Plan       string `json:"plan"`
	RemoteCode bool   `json:"trust_remote_code"`

	State      State     `json:"state"`
	Status     string    `json:"status"`
	Reason     string    `json:"reason"`
	HTTPStatus int       `json:"observed_access_http_status,omitzero"`
	Added      time.Time `json:"added"`
	Started    time.Time `json:"started,omitzero"`
	Ended      time.Time `json:"ended,omitzero"`
	// Claims counts the runners that have claimed the task. Only the latest may finish it.
	Claims int    `json:"claims"`
	Runner string `json:"-"`      // JSON, in a form that belongs to the queue
	Folder string `json:"folder"` // of its results
}

const (
	taskKey     = `account, model, revision, gpu_type, framework, task_type, probe, shape, tensor_parallel, profile`
	taskColumns = `id, ` + taskKey + `, plan, remote_code, state, status, reason, http_status, added, started, ended, claims, runner, folder`
)

func (t *Task) key() []any {
	return []any{t.Account, t.Model, t.Revision, t.GPUType, t.Framework, t.TaskType, t.Probe, t.Shape, t.TensorParallel, t.Profile}
}

func (tx Tx) tasks(where string, args ...any) ([]Task, error) {
	return collect(tx, func(t *Task) []any {
		return []any{
			&t.ID, &t.Account, &t.Model, &t.Revision, &t.GPUType, &t.Framework, &t.TaskType, &t.Probe, &t.Shape, &t.TensorParallel, &t.Profile,
			&t.Plan, &t.RemoteCode, &t.State, &t.Status, &t.Reason, &t.HTTPStatus,
			unixMillis{&t.Added},
			unixMillis{&t.Started},
			unixMillis{&t.Ended},
			&t.Claims, &t.Runner, &t.Folder,
		}
	}, `SELECT `+taskColumns+` FROM tasks WHERE `+where, args...)
}

func first(tasks []Task, err error) (*Task, error) {
	if len(tasks) == 0 {
		return nil, err
	}
	return &tasks[0], err
}

// Tasks lists the tasks in any of the states, or all tasks if none is given, oldest first.
func (tx Tx) Tasks(states ...State) ([]Task, error) {
	if len(states) == 0 {
		return tx.tasks(`true ORDER BY id`)
	}
	args := make([]any, len(states))
	for i, state := range states {
		args[i] = state
	}
	return tx.tasks(`state IN (?`+strings.Repeat(", ?", len(states)-1)+`) ORDER BY id`, args...)
}

// WaitingAfter lists the next waiting tasks after the one with that id.
func (tx Tx) WaitingAfter(id int64, limit int) ([]Task, error) {
	return tx.tasks(`state = ? AND id > ? ORDER BY id LIMIT ?`, Waiting, id, limit)
}

// Task returns the task with that id, or nil.
func (tx Tx) Task(id int64) (*Task, error) { return first(tx.tasks(`id = ?`, id)) }

// Duplicate returns the stored task that has the same key as t, or nil.
func (tx Tx) Duplicate(t Task) (*Task, error) {
	return first(tx.tasks(`(`+taskKey+`) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, t.key()...))
}

// Add stores t and sets its id. Its account must already be stored.
func (tx Tx) Add(t *Task) (err error) {
	t.ID, err = scalar[int64](tx, `INSERT INTO tasks (`+taskKey+`, plan, remote_code, state, status, reason, added)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id`,
		append(t.key(), t.Plan, t.RemoteCode, t.State, t.Status, t.Reason, milliseconds(t.Added))...)
	return err
}

// Update stores t's state and progress.
func (tx Tx) Update(t Task) error {
	return tx.exec(`UPDATE tasks SET state = ?, status = ?, reason = ?, http_status = ?, started = ?, ended = ?, claims = ?, runner = ?, folder = ? WHERE id = ?`,
		t.State, t.Status, t.Reason, t.HTTPStatus, milliseconds(t.Started), milliseconds(t.Ended), t.Claims, t.Runner, t.Folder, t.ID)
}
