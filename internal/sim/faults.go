package sim

import (
	"context"
	"encoding/json/v2"
	"errors"
	"sync/atomic"
)

// Faults are the ways in which an engine misbehaves. The zero value is a healthy engine.
type Faults struct {
	Stall  bool `json:"stall"`  // inference gets no answer until this is cleared or the client leaves
	Reset  bool `json:"reset"`  // inference is read, then the connection is reset
	Status int  `json:"status"` // inference is answered with this error status

	// These act on the model, while the HTTP server goes on taking requests and passing health checks.
	Hang     bool    `json:"hang"`     // no step ends until this is cleared
	Asleep   bool    `json:"asleep"`   // likewise, and vLLM's /is_sleeping says so
	Slowdown float64 `json:"slowdown"` // if over 0, each step takes this many times as long

	StreamFaults

	StallHealth  bool `json:"stall_health"`  // as Stall, for health checks
	HealthStatus int  `json:"health_status"` // health checks are answered with this status

	TruncateTo int `json:"truncate_to"` // longer chats are silently cut to this many tokens

	OmitHandoff     bool `json:"omit_handoff"`      // a prefill answers 200, but holds nothing and names no handoff
	FinishAtPrefill bool `json:"finish_at_prefill"` // TensorRT-LLM's context leg stops at its first token
	FailTransfer    bool `json:"fail_transfer"`     // transfers to or from this engine fail

	CorruptJSON bool `json:"corrupt_json"` // structured answers and tool calls lose their last byte
	CrossTalk   bool `json:"cross_talk"`   // an answer starts with the code that the request before it asked for

	OtherWeights bool `json:"other_weights"` // the model has another path under the same name, and gives other answers

	DropEvents    bool `json:"drop_events"`    // batches are numbered and kept for replay, but not sent
	MuteEvents    bool `json:"mute_events"`    // the cache changes with no events and no gap
	CorruptEvents bool `json:"corrupt_events"` // payloads are garbage, in replays too
	ForgetCache   bool `json:"forget_cache"`   // look-ups miss, while events go on as if all were well
	OtherTemplate bool `json:"other_template"` // chats are rendered a little unlike WriteTokenizer's template
}

// SetFaults replaces the engine's faults, and so releases what the old ones stalled.
func (e *Engine) SetFaults(faults Faults) {
	if old := e.faults.Swap(&activeFaults{faults, make(chan struct{})}); old != nil {
		close(old.replaced)
	}
}

// activeFaults is the faults of one call to SetFaults. It is read-only.
type activeFaults struct {
	Faults

	replaced chan struct{} // closed by the next call
}

// stallWhile blocks for as long as stalls is true of the engine's faults, and returns the faults that released it.
func (x *exchange) stallWhile(stalls func(Faults) bool) (Faults, error) {
	if stalls(x.faults.Load().Faults) {
		x.requests.stalled.Add(1)
		defer x.requests.stalled.Add(-1)
	}
	return awaitFaults(x.context(), &x.faults, stalls)
}

func awaitFaults(ctx context.Context, faults *atomic.Pointer[activeFaults], stalls func(Faults) bool) (Faults, error) {
	active := faults.Load()
	for stalls(active.Faults) {
		select {
		case <-active.replaced:
			active = faults.Load()
		case <-ctx.Done():
			return active.Faults, errClientLeft
		}
	}
	return active.Faults, nil
}

func (f Faults) stopsModel() bool { return f.Hang || f.Asleep }

// maxSlowdown keeps the time of a step far from overflow.
const maxSlowdown = 1000

// inference counts a route's requests and subjects them to the faults.
func inference(answer route) route {
	return func(x *exchange) error {
		x.requests.received.Add(1)
		faults, err := x.stallWhile(func(f Faults) bool { return f.Stall })
		switch {
		case err != nil:
		case faults.Reset:
			err = x.reset()
		case faults.Status != 0:
			err = faultError(faults.Status)
		default:
			err = answer(x)
		}
		if errors.Is(err, errClientLeft) {
			x.requests.aborted.Add(1)
		}
		return err
	}
}

func faultError(status int) *apiError { return newError(status, "", "Simulated fault.") }

func (x *exchange) getFaults() error { return x.reply(x.faults.Load().Faults) }

func (x *exchange) putFaults() error {
	var f Faults
	if err := json.Unmarshal(x.body, &f, json.RejectUnknownMembers(true)); err != nil {
		return badRequest("", "Invalid faults: %v", err)
	}
	for _, status := range []int{f.Status, f.HealthStatus} {
		if status != 0 && (status < 400 || status > 599) {
			return badRequest("", "Invalid faults: status %d is not from 400 to 599.", status)
		}
	}
	if err := f.check(); err != nil {
		return err
	}
	if f.Slowdown < 0 || f.Slowdown > maxSlowdown {
		return badRequest("", "Invalid faults: the slowdown is not from 0 to %d.", maxSlowdown)
	}
	if f.TruncateTo < 0 {
		return badRequest("", "Invalid faults: a number of tokens is negative.")
	}
	x.SetFaults(f)
	return x.reply(f)
}
