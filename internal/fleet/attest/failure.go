package attest

import (
	"fmt"

	"github.com/warmgate/warmgate/routing"
)

// The steps of attestation, in order. Each is also the reason that metrics give for a fall-back.
const (
	stepPending   = routing.FallbackAttesting
	stepDiscovery = "discovery"
	stepEvents    = "events"
	stepTokens    = "tokens"
	stepProbe     = "probe"
	stepDrift     = "drift"
)

// failure says why a replica is not routed to exactly.
type failure struct {
	step, reason, advice string
	// inconclusive is set if the check could not be made. A replica that was attested then stays so.
	inconclusive bool
	// quiet is set if one API's failure needs no report: the engine refused its trials, as one without a chat template
	// refuses chats, or it follows from another API's failure or from the engine's ranks.
	quiet bool
}

func fail(step, advice, format string, args ...any) *failure {
	return &failure{step: step, reason: fmt.Sprintf(format, args...), advice: advice}
}

func pending() *failure {
	return &failure{step: stepPending, reason: "the first attestation is under way"}
}

func inconclusive(step string, err error) *failure {
	return &failure{step: step, reason: fmt.Sprintf("could not be checked: %.300s", err), inconclusive: true}
}

// explain gives the reason, and the advice if there is any.
func (f *failure) explain() string {
	if f.advice == "" {
		return f.reason
	}
	return f.reason + ". To fix: " + f.advice
}
