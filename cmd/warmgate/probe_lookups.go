package main

import (
	"fmt"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet/discovery"
)

// resolveLookups replaces look-ups with the replicas that they list now: a probe grades a fixed fleet.
func (p *probeFlags) resolveLookups(reach *config.Config) error {
	if len(reach.Lookups) == 0 || p.setup.Plan != "" || p.setup.Sim || p.cmd.Flags().Changed("url") {
		return nil
	}
	settings, err := discovery.NewSettings(*reach)
	if err != nil {
		return usageError(err)
	}
	if reach.Backends, err = discovery.Resolve(p.cmd.Context(), settings, p.awaitsPods); err != nil {
		fmt.Fprintln(p.cmd.ErrOrStderr(), "warmgate:", cell(err.Error()))
		return errCouldNotTell // Nothing was learnt of the engines.
	}
	reach.Lookups = nil
	return nil
}
