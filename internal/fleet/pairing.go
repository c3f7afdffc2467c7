package fleet

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/pd"
	"github.com/warmgate/warmgate/routing"
)

// askHandoffInfo adds to info what a prefill's or a decoder's handoffs need. Unfit says why it cannot play its role.
func (r *Replica) askHandoffInfo(ctx context.Context, client engine.Client, listing engine.Listing, info *routing.EngineInfo) (unfit string, err error) {
	var cache engine.Cache
	if info.Kind == inference.SGLang {
		cache, err = client.Cache(ctx, info.Kind)
		if err != nil && r.BootstrapPort == 0 && r.Role == config.Prefill {
			return "", err // No leg can be sent without the port.
		}
	}
	info.BootstrapHost, _, _ = net.SplitHostPort(r.Host) // It has a port.
	info.BootstrapPort = cmp.Or(r.BootstrapPort, cache.BootstrapPort)
	info.Layout = client.Layout(ctx, info.Kind, listing.Models[0])
	switch protocol := pd.For(string(info.Kind)); {
	case protocol == nil:
		unfit = fmt.Sprintf("%s engines have no prefill/decode protocol", info.Kind)
	case cache.Mode != "" && cache.Mode != string(r.Role):
		unfit = fmt.Sprintf("it was started with --disaggregation-mode %.20s, not %s", cache.Mode, r.Role)
	default:
		info.Protocol = protocol
	}
	return unfit, nil
}

// mismatchWith says why r cannot exchange blocks with a replica of the other role. It is empty if it can.
func (r *Replica) mismatchWith(other *Replica) string {
	prefill, decoder := r.info, other.info
	if r.Role == config.Decode {
		prefill, decoder = decoder, prefill
	}
	if prefill.Kind != decoder.Kind {
		return fmt.Sprintf("different engines (%s, %s)", prefill.Kind, decoder.Kind)
	}
	return pd.Compare(&prefill.Layout, &decoder.Layout).Explain(&prefill.Layout, &decoder.Layout)
}

// HandoffChecked implements routing.Monitor. It keeps the result for the status, and logs a change for the worse.
func (r *Replica) HandoffChecked(present bool) {
	if wasMissing := r.noHandoff.Swap(!present); !present && !wasMissing {
		r.fleet.log.Warn("prefill did not hand off", "replica", r.Name, "advice", handoffAdvice)
	}
}

const handoffAdvice = "start it with --kv-transfer-config for NixlConnector (vLLM) or cache_transceiver_config (TensorRT-LLM)"

// pairingFault says what keeps a healthy prefill or decoder from working with the other role. The caller holds fleet.mu.
func (r *Replica) pairingFault() string {
	if r.Role == "" || r.state != Ready {
		return ""
	}
	if r.info.Protocol == nil {
		return "never used: " + r.unfit
	}
	var faults []string
	if connector := r.info.Layout.Connector; r.info.Kind == inference.VLLM && connector != "" && connector != pd.NIXL {
		faults = append(faults, fmt.Sprintf("no handoffs without %s: its KV connector is %s", pd.NIXL, connector))
	}
	var mismatches []string
	model, paired, otherModel := r.listing.Models[0].ID, false, ""
	for _, other := range r.fleet.replicas {
		if other.Role == "" || other.Role == r.Role || other.state != Ready || other.draining || other.leaving || other.info.Protocol == nil {
			continue
		}
		switch why := r.mismatchWith(other); {
		case !slices.ContainsFunc(other.listing.Models, func(m engine.Model) bool { return m.ID == model }):
			otherModel = fmt.Sprintf("never paired with %s: different models (%s, %s)", other.Name, model, other.listing.Models[0].ID)
		case why == "":
			paired = true
		case len(mismatches) < 3:
			mismatches = append(mismatches, fmt.Sprintf("never paired with %s: %s", other.Name, why))
		}
	}
	faults = append(faults, mismatches...)
	if !paired && len(mismatches) == 0 && otherModel != "" {
		faults = append(faults, otherModel)
	}
	switch {
	case paired:
	case r.Role == config.Prefill:
		faults = append(faults, "it has no decoder")
	case r.info.Protocol.Traits().ServesWhole && !r.fleet.Settings().RequirePrefill:
		faults = append(faults, "it has no prefill, and serves alone")
	default:
		faults = append(faults, "it has no prefill, and serves nothing")
	}
	if n := r.Routed.FailedHandoffs(); n > 1 {
		faults = append(faults, fmt.Sprintf("its last %d handoffs failed", n))
	}
	if r.noHandoff.Load() {
		faults = append(faults, "its last reply had no handoff parameters: "+handoffAdvice)
	}
	return strings.Join(faults, "; ")
}
