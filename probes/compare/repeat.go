package compare

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/warmgate/warmgate/probes/internal/client"
	"github.com/warmgate/warmgate/probes/internal/evidence"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/plan"
	"github.com/warmgate/warmgate/probes/internal/session"
	"github.com/warmgate/warmgate/probes/internal/testbed"
	"github.com/warmgate/warmgate/probes/internal/traffic"
	"github.com/warmgate/warmgate/probes/result"
)

const routerWait, refusalWait = 5 * time.Minute, 5 * time.Second

type caseInfo struct {
	Arm string `json:"arm"`
}

// record is one line of evidence, with one field set.
type record struct {
	Skipped string `json:"skipped,omitempty"` // the status of an arm that was already rejected or blocked
	// Blocked is why the arm could not be measured.
	Blocked     string              `json:"blocked,omitempty"`
	Subject     *result.Subject     `json:"subject,omitzero"`
	Check       *check              `json:"check,omitzero"`
	WarmUp      *result.Measurement `json:"warm_up,omitzero"`
	Measurement *result.Measurement `json:"measurement,omitzero"`
	Telemetry   *result.Telemetry   `json:"telemetry,omitzero"`
}

// check is a request for structured output.
type check struct {
	Kind string `json:"kind"`
	client.Exchange
}

// repeat launches an arm afresh, so that its repeats vary as its launches do.
func (c *campaign) repeat(ctx context.Context, id string, arm plan.Arm, n int, w *evidence.Writer) (err error) {
	if status := c.statusOf(arm.Name); status == result.ArmRejected || status == result.ArmBlocked {
		w.Append(record{Skipped: status})
		return nil
	}
	if why := arm.Profile.Deferred; why != "" {
		w.Append(record{Blocked: session.Deferral(why).Reason})
		return nil
	}
	if err := c.stopLive(); err != nil {
		return err
	}
	c.Doing("%s: getting %d engines ready", id, arm.Topology.Workers())
	var workers []testbed.Worker
	started, err := c.Source.Start(ctx, arm.Deployment, w.Dir)
	if err == nil {
		// Engines that fail to stop would spoil every later arm, so such a failure ends the campaign.
		defer func() {
			_, stopErr := started.Stop()
			err = errors.Join(err, stopErr)
		}()
		workers, err = c.AwaitFleet(ctx, started)
	}
	if failure, ok := errors.AsType[*launch.Failure](err); ok {
		advice := session.Advise(failure)
		w.Append(record{Blocked: advice.Reason + "; " + advice.NextStep})
		return nil
	} else if err != nil {
		return err
	}
	subject := testbed.Subject(arm.Deployment, started, workers)
	subject.Routing = arm.Routing
	if c.Setup.Sim {
		subject.GPUs = new(arm.Topology.Workers() * arm.Profile.TensorParallel)
	}
	w.Append(record{Subject: &subject})

	log := filepath.Join(w.Dir, "router.log")
	router, err := c.StartRouter(testbed.RouterOptions{Workers: workers, Routing: arm.Routing, Tokenizer: session.Tokenizer(arm.Deployment, started), LogFile: log, Tune: testbed.ShowFailures})
	if err != nil {
		return err
	}
	defer router.Stop()
	if why := awaitRouter(ctx, router); why != "" {
		w.Append(record{Blocked: why})
		return nil
	}
	defer router.PauseAttestation()()
	target := traffic.Target{URL: router.URL, Key: router.Client.Key, Model: subject.Model, Kind: workers[0].Kind, Timeout: router.Client.Timeout}
	options := c.traffic(arm, n)

	c.Doing("%s: gates and warm-up", id)
	if !checkStructuredOutput(ctx, router, arm.Profile, subject.Model, w) {
		return nil
	}
	warmUp, err := traffic.Run(ctx, target, warmUpFor(options, len(workers)))
	w.Append(record{WarmUp: &warmUp})
	if err != nil {
		return err
	}

	c.Doing("%s: measuring", id)
	watch := c.watch(ctx, started.GPUs, workers)
	measurement, err := traffic.Run(ctx, target, options)
	w.Append(record{Telemetry: new(watch())})
	measurement.GeneratorBound = measurement.GeneratorBound && !c.options.ignoreLag
	w.Append(record{Measurement: &measurement})
	return err
}

// warmUpFor returns the load that gets first-use costs out of the way. It always has canaries, because the requests of
// a user's file cannot carry them.
func warmUpFor(measured traffic.Options, workers int) traffic.Options {
	concurrency := max(measured.Pace.Concurrency, 2*workers)
	return traffic.Options{
		Workload: traffic.WithDefaults(result.Workload{Kind: "unique", InputTokens: 128, OutputTokens: max(measured.Workload.OutputTokens, 32)}),
		Pace:     result.Pace{Arrivals: "concurrency", Concurrency: concurrency}, Requests: concurrency, ExtraBody: measured.ExtraBody, Canaries: true,
	}
}

// awaitRouter waits for the router to settle, and returns why the arm cannot be measured as planned, or "". An arm
// whose exact routing has fallen back would measure a different routing.
func awaitRouter(ctx context.Context, router *testbed.Router) (why string) {
	for _, r := range router.Settle(ctx, routerWait, refusalWait) {
		switch {
		case router.Serves(r):
		case r.Cache != nil && r.Cache.Step != "":
			return fmt.Sprintf("%s was not attested for exact routing: %s; %s", r.Name, r.Cache.Reason, r.Cache.Advice)
		default:
			return fmt.Sprintf("the router does not use %s: %s", r.Name, r.Reason+r.Pairing)
		}
	}
	return ""
}
