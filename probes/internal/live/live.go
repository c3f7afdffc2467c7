// Package live stops a running service to make room for a probe, and makes sure that the service comes back. The
// command that restores the service is recorded in the ledger before it is stopped.
package live

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/probes/internal/client"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/internal/plan"
	"github.com/warmgate/warmgate/probes/internal/testbed"
	"github.com/warmgate/warmgate/probes/result"
)

const (
	holdingKind    = "live service"
	journalVersion = 1
)

// journal is all that another process needs to restore the service.
type journal struct {
	Version int            `json:"version"`
	Owner   launch.Process `json:"owner"`
	Dir     string         `json:"dir"`
	Restore []string       `json:"restore"`
	Check   []string       `json:"check"` // URLs
	Seconds float64        `json:"timeout_seconds"`
	// Out is the folder of the campaign's result, in which a recovery records its outcome.
	Out string `json:"out,omitempty"`
	// Line is the process of the stop or restore line that was last started.
	Line *launch.Process `json:"line,omitzero"`

	id int64 // in the ledger
}

func (j journal) timeout() time.Duration { return time.Duration(j.Seconds * float64(time.Second)) }

func (j journal) encode() string {
	encoded, _ := json.Marshal(j) // It is plain data, from a plan that was valid text.
	return string(encoded)
}

// Controller stops and restores live services.
type Controller struct {
	Ledger    *ledger.Ledger
	Connector *testbed.Connector
	Say       func(format string, args ...any)
}

// Stop runs the service's stop line in dir. It first calls announce, which must make the result in out say that the
// service is down. A restore that is not nil must be called even with an error, since a stop that failed may have partly
// happened. Ctrl-C interrupts neither.
func (c Controller) Stop(service plan.Live, dir, out string, announce func() error) (restore func() error, err error) {
	j := &journal{Version: journalVersion, Dir: dir, Restore: service.Restore, Seconds: service.Timeout.Seconds()}
	for _, b := range service.Check {
		j.Check = append(j.Check, b.URL())
	}
	if j.Owner, err = launch.Self(); err != nil {
		return nil, err
	}
	if j.Out, err = filepath.Abs(out); err != nil {
		return nil, err
	}
	j.id, err = c.Ledger.Hold(holdingKind, func(held []ledger.Holding) (string, error) {
		for _, h := range held {
			// Whichever probe ended first would restore the service while the other still used its GPUs.
			var other journal
			if json.Unmarshal([]byte(h.Record), &other) == nil && other.Owner.Host == j.Owner.Host {
				return "", fmt.Errorf("process %d has stopped a live service on this host already", other.Owner.PID)
			}
		}
		return j.encode(), nil
	})
	if err != nil {
		return nil, err
	}
	if err := announce(); err != nil {
		return nil, errors.Join(err, c.Ledger.Release(j.id))
	}
	restore = func() error {
		if err := c.restore(j); err != nil {
			return fmt.Errorf("%w; `warmgate probe recover` tries once more", err)
		}
		return c.Ledger.Release(j.id)
	}
	c.Say("stopping the live service")
	if err := c.run(j, service.Stop); err != nil {
		return restore, fmt.Errorf("the live service's stop line failed: %w", err)
	}
	return restore, nil
}

// Boundary describes a stopped service for a result, given the error of its restore.
func Boundary(restoreErr error) result.LiveBoundary {
	b := result.LiveBoundary{MutationPerformed: true, Restored: new(restoreErr == nil)}
	b.Detail = "its restore line ran, and each address of its check gave a normal answer"
	if restoreErr != nil {
		b.Detail = restoreErr.Error()
	}
	return b
}

// run runs a command and records its process in the journal, since the command outlives a crash of this one.
func (c Controller) run(j *journal, line []string) error {
	return launch.RunLine(line, j.Dir, j.timeout(), func(p launch.Process) {
		old := ledger.Holding{ID: j.id, Record: j.encode()}
		j.Line = &p
		_, _ = c.Ledger.Amend(old, j.encode()) // The service can be restored without this record.
	})
}

func (c Controller) restore(j *journal) error {
	c.Say("restoring the live service")
	if err := c.run(j, j.Restore); err != nil {
		return fmt.Errorf("the live service's restore line failed: %w", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), j.timeout())
	defer cancel()
	for _, url := range j.Check {
		if err := c.check(ctx, url); err != nil {
			return fmt.Errorf("the live service at %s is not back: %w", url, err)
		}
	}
	c.Say("the live service answers again")
	return nil
}

// check sends a real chat, since an engine that cannot generate may still pass its health check.
func (c Controller) check(ctx context.Context, url string) error {
	backend, err := config.ParseBackend(url)
	if err != nil {
		return err
	}
	w, err := c.Connector.Await(ctx, launch.Worker{Backend: backend}, "")
	if err != nil {
		return err
	}
	chat := client.Chat{Model: w.Model.ID, Text: "Note " + client.Nonce() + ". " + client.Question(plan.Profile{}, 0)}
	if why := c.Connector.Direct(ctx, "restored", w, chat.Body()).Answer().Abnormal(); why != "" {
		return errors.New(c.Connector.Hide(why))
	}
	return nil
}
