package fleet

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/pd"
	"github.com/warmgate/warmgate/routing"
)

// hubID tells a hub's name from a folder, which may differ between hosts for one model.
var hubID = regexp.MustCompile(`^[\w-][\w.-]*/[\w.-]+$`)

// askHandoffInfo adds to info what a prefill's or a decoder's handoffs need. Unfit says why it cannot play its role.
func (r *Replica) askHandoffInfo(ctx context.Context, client engine.Client, listing engine.Listing, info *routing.EngineInfo) (unfit string, err error) {
	// Only SGLang's answer is needed to send a leg. For the other engines, what is unknown is taken to match.
	cache, err := client.Cache(ctx, info.Kind)
	if err != nil && info.Kind == inference.SGLang && r.BootstrapPort == 0 && r.Role == config.Prefill {
		return "", err
	}
	info.BootstrapHost, _, _ = net.SplitHostPort(r.Host) // It has a port.
	info.BootstrapPort = cmp.Or(r.BootstrapPort, cache.BootstrapPort)
	info.BlockSize = cache.BlockSize
	info.HubID = hubID.FindString(listing.Models[0].Root)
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

// describeMismatch says why two engines cannot exchange blocks. It is empty if they can.
func describeMismatch(a, b *routing.EngineInfo) string {
	switch a.Mismatch(b) {
	case routing.EngineMismatch:
		return fmt.Sprintf("different engines (%s, %s)", a.Kind, b.Kind)
	case routing.ModelMismatch:
		return fmt.Sprintf("different models under one name (%s, %s)", a.HubID, b.HubID)
	case routing.BlockSizeMismatch:
		return fmt.Sprintf("different block sizes (%d, %d)", a.BlockSize, b.BlockSize)
	default:
		return ""
	}
}

// HandoffChecked implements routing.Monitor. It keeps the result for the status, and logs a change for the worse.
func (r *Replica) HandoffChecked(present bool) {
	if wasMissing := r.noHandoff.Swap(!present); !present && !wasMissing {
		r.fleet.log.Warn("prefill did not hand off", "replica", r.Name, "advice", handoffAdvice)
	}
}

const handoffAdvice = "start it with --kv-transfer-config (vLLM) or cache_transceiver_config (TensorRT-LLM)"

// pairingFault says what keeps a healthy prefill or decoder from working with the other role. The caller holds fleet.mu.
func (r *Replica) pairingFault() string {
	if r.Role == "" || r.state != Ready {
		return ""
	}
	if r.info.Protocol == nil {
		return "never used: " + r.unfit
	}
	var faults []string
	model, paired, otherModel := r.listing.Models[0].ID, false, ""
	for _, other := range r.fleet.replicas {
		if other.Role == "" || other.Role == r.Role || other.state != Ready || other.draining || other.leaving || other.info.Protocol == nil {
			continue
		}
		switch why := describeMismatch(r.info, other.info); {
		case !slices.ContainsFunc(other.listing.Models, func(m engine.Model) bool { return m.ID == model }):
			otherModel = fmt.Sprintf("never paired with %s: different models (%s, %s)", other.Name, model, other.listing.Models[0].ID)
		case why == "":
			paired = true
		case len(faults) < 3:
			faults = append(faults, fmt.Sprintf("never paired with %s: %s", other.Name, why))
		}
	}
	if !paired && len(faults) == 0 && otherModel != "" {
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
