package routing

import "github.com/warmgate/warmgate/inference"

// countTokens returns the tokens that a request has used, as it ends.
func (l *Lease) countTokens(outcome Outcome) inference.Usage { return outcome.Usage }
