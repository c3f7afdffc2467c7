package load

import (
	"fmt"

	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/workload"
)

// fitSessions ends each session before its first turn that the model's context, if that is known, would refuse.
func (p *probe) fitSessions(limit int) error {
	if limit == 0 || len(p.base.Sessions) == 0 {
		return nil
	}
	// A chat template may add a preamble, and more to each message than the prompts allow for.
	room := limit - limit/32 - min(limit/8, 128)
	var fitting []workload.Session
	cut := 0
	for _, whole := range p.base.Sessions {
		s := whole.Within(room)
		if len(s.Turns) < len(whole.Turns) {
			cut++
		}
		if len(s.Turns) > 0 {
			fitting = append(fitting, s)
		}
	}
	if len(fitting) == 0 {
		return probes.BadInput("no session's first turn fits the model's context of %d tokens: lower --scale", limit)
	}
	if cut > 0 {
		note := fmt.Sprintf("%d of %d sessions end early, where they outgrow the model's context of %d tokens; a lower --scale keeps them whole", cut, len(p.base.Sessions), limit)
		p.Say("%s", note)
		p.notes = append(p.notes, note)
	}
	p.base.Sessions = fitting
	return nil
}
