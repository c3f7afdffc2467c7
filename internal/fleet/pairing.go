package fleet

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/pd"
)

// Facts are what a replica said of itself when it last became ready.
type Facts struct {
	Kind inference.Engine

	// The rest matters to a prefill or a decoder.
	Protocol      pd.Protocol // nil if it cannot play its role
	Hostname      string
	BootstrapPort int
	// RefusesID is learned from a prefill's first refusal. See pd.RefusesID.
	RefusesID atomic.Bool

	unfit     string // why there is no Protocol
	blockSize int    // 0 if unknown
	hubID     string // what its model was loaded from, if that is a name on the hub
}

// hubID tells a hub's name from a folder, which may differ between hosts for one model.
var hubID = regexp.MustCompile(`^[\w-][\w.-]*/[\w.-]+$`)

func (r *Replica) learnFacts(ctx context.Context, client engine.Client, listing engine.Listing) (*Facts, error) {
	f := &Facts{Kind: listing.Kind}
	if r.Role == "" {
		return f, nil
	}
	// Only SGLang's answer is needed to send a leg. Of the others, what is unknown is taken to match.
	cache, err := client.Cache(ctx, f.Kind)
	if err != nil && f.Kind == inference.SGLang && r.BootstrapPort == 0 && r.Role == config.Prefill {
		return nil, err
	}
	f.Hostname, _, _ = net.SplitHostPort(r.Host) // It has a port.
	f.BootstrapPort, f.blockSize = cmp.Or(r.BootstrapPort, cache.BootstrapPort), cache.BlockSize
	f.hubID = hubID.FindString(listing.Models[0].Root)
	switch f.Protocol = pd.For(string(f.Kind)); {
	case f.Protocol == nil:
		f.unfit = fmt.Sprintf("%s engines have no prefill/decode protocol", f.Kind)
	case cache.Mode != "" && cache.Mode != string(r.Role):
		f.Protocol, f.unfit = nil, fmt.Sprintf("it was started with --disaggregation-mode %.20s, not %s", cache.Mode, r.Role)
	}
	return f, nil
}

// A difference puts into words why two replicas cannot exchange blocks. Placement never pays for the words.
type difference func(a, b *Facts) string

func mismatch(a, b *Facts) difference {
	switch {
	case a.Kind != b.Kind:
		return func(a, b *Facts) string { return fmt.Sprintf("different engines (%s, %s)", a.Kind, b.Kind) }
	case a.hubID != b.hubID && a.hubID != "" && b.hubID != "":
		return func(a, b *Facts) string {
			return fmt.Sprintf("different models under one name (%s, %s)", a.hubID, b.hubID)
		}
	case a.blockSize != b.blockSize && a.blockSize != 0 && b.blockSize != 0:
		return func(a, b *Facts) string {
			return fmt.Sprintf("different block sizes (%d, %d)", a.blockSize, b.blockSize)
		}
	default:
		return nil
	}
}

// Pairs reports whether a prefill and a decoder can exchange blocks.
func Pairs(prefill, decoder *Member) bool { return mismatch(prefill.Facts, decoder.Facts) == nil }

// pair takes out the decoders that could serve nothing.
func (p *Pool) pair(refuseFallback bool) {
	for i := range p.Ready {
		if m := &p.Ready[i]; m.Role == config.Decode {
			m.Alone = m.Facts.Protocol.Traits().ServesWhole && !refuseFallback
			if !slices.Contains(p.Protocols, m.Facts.Protocol) {
				p.Protocols = append(p.Protocols, m.Facts.Protocol)
			}
		}
	}
	p.Ready = slices.DeleteFunc(p.Ready, func(m Member) bool {
		return m.Role == config.Decode && !m.Alone && !slices.ContainsFunc(p.Prefills, func(prefill Member) bool { return Pairs(&prefill, &m) })
	})
}

const handoffAdvice = "start it with --kv-transfer-config (vLLM) or cache_transceiver_config (TensorRT-LLM)"

// pairingFault says what keeps a healthy prefill or decoder from working with the other role. The caller holds fleet.mu.
func (r *Replica) pairingFault() string {
	if r.Role == "" || r.state != Ready {
		return ""
	}
	if r.facts.Protocol == nil {
		return "never used: " + r.facts.unfit
	}
	var faults []string
	model, paired, stranger := r.listing.Models[0].ID, false, ""
	for _, other := range r.fleet.replicas {
		if other.Role == "" || other.Role == r.Role || other.state != Ready || other.draining || other.leaving.Load() || other.facts.Protocol == nil {
			continue
		}
		switch why := mismatch(r.facts, other.facts); {
		case !slices.ContainsFunc(other.listing.Models, func(m engine.Model) bool { return m.ID == model }):
			stranger = fmt.Sprintf("never paired with %s: different models (%s, %s)", other.Name, model, other.listing.Models[0].ID)
		case why == nil:
			paired = true
		case len(faults) < 3:
			faults = append(faults, fmt.Sprintf("never paired with %s: %s", other.Name, why(r.facts, other.facts)))
		}
	}
	if !paired && len(faults) == 0 && stranger != "" {
		faults = append(faults, stranger)
	}
	switch {
	case paired:
	case r.Role == config.Prefill:
		faults = append(faults, "it has no decoder")
	case r.facts.Protocol.Traits().ServesWhole && !r.fleet.Settings().RefuseFallback:
		faults = append(faults, "it has no prefill, and serves alone")
	default:
		faults = append(faults, "it has no prefill, and serves nothing")
	}
	if n := r.failedPairs.Load(); n > 1 {
		faults = append(faults, fmt.Sprintf("its last %d handoffs failed", n))
	}
	if r.noHandoff.Load() {
		faults = append(faults, "its last reply had no handoff parameters: "+handoffAdvice)
	}
	return strings.Join(faults, "; ")
}
