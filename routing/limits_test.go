package routing

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/prompt"
	"github.com/warmgate/warmgate/routing/tenant"
)

func limitedRouter(t *testing.T, rules tenant.Rules) *testRouter {
	roster := tenant.Roster{Rules: map[string]tenant.Rules{tenant.Default: rules}}
	return newTestRouter(t, Options{Settings: Settings{Routing: ByExactCache, Tenants: roster}}, Converged)
}

// codeOf ends the request at once, and returns the code of its refusal, if any.
func (r *testRouter) codeOf(request *Request) string {
	lease, err := r.Pick(r.t.Context(), request)
	if refusal, refused := errors.AsType[*inference.Error](err); refused {
		return refusal.Code
	}
	lease.Done(succeeded)
	return ""
}

type tallyingEncoder struct {
	byteEncoder
	calls int
}

func (e *tallyingEncoder) Encode(ctx context.Context, api inference.API, body []byte, into []uint32) (prompt.Tokens, error) {
	e.calls++
	return e.byteEncoder.Encode(ctx, api, body, into)
}

func TestRequestOverALimitIsNotTokenizedAndAPinnedOneIsExempt(t *testing.T) {
	r, encoder := limitedRouter(t, tenant.Rules{RPM: 1}), new(tallyingEncoder)
	r.replicas[0].OpenCache(1, 10).SetExact(ExactConfig{APIs: map[inference.API]Encoding{inference.Completions: {Encoder: encoder}}})
	r.store(0, "")
	var codes []string
	for _, pin := range []*Pin{nil, nil, {Replica: r.replicas[0]}} {
		codes = append(codes, r.codeOf(&Request{API: inference.Completions, Body: []byte(`{"prompt":"a"}`), Pin: pin}))
	}
	if !slices.Equal(codes, []string{"", "rpm_exceeded", ""}) || encoder.calls != 1 {
		t.Errorf("got %q, after tokenizing %d", codes, encoder.calls)
	}
}

type notingFinder struct{ asked []string }

func (f *notingFinder) Relist(context.Context) { f.asked = append(f.asked, "list") }
func (*notingFinder) Spread(_, _ string)       {}

func (f *notingFinder) Load(_ context.Context, _, adapter string) *inference.Error {
	f.asked = append(f.asked, adapter)
	return nil
}

func TestEnginesAreAskedOnlyForAdaptersThatTheTenantMayUse(t *testing.T) {
	r, finder := limitedRouter(t, tenant.Rules{Models: []string{"mine"}}), new(notingFinder)
	r.SetModelFinder(finder)
	for _, model := range []string{"m", "theirs", "m:theirs", "mine", "m:mine"} {
		if code := r.codeOf(&Request{Model: model, Body: []byte("{}")}); code != causeUnknownModel {
			t.Errorf("%s: got %q", model, code)
		}
	}
	if want := []string{"list", "mine", "list", "mine"}; !slices.Equal(finder.asked, want) {
		t.Errorf("asked for %q, want %q", finder.asked, want)
	}
}
