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
	// notServed is set if the engine refused every trial of an API, as one without a chat template refuses chats.
	notServed bool
}

func fail(step, advice, format string, args ...any) *failure {
	return &failure{step: step, reason: fmt.Sprintf(format, args...), advice: advice}
}

func inconclusive(step string, err error) *failure {
	return &failure{step: step, reason: fmt.Sprintf("could not be checked: %.300s", err), inconclusive: true}
}
