package media

import (
	"context"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

type silentResolver struct{}

func (silentResolver) LookupNetIP(ctx context.Context, _, _ string) ([]netip.Addr, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestANameThatTimesOutDelaysOneRequestAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := Guard{Resolver: RememberTimeouts(silentResolver{})}
		for _, want := range []time.Duration{lookupTimeout, 0, lookupTimeout} {
			began := time.Now()
			err := guard.Check(t.Context(), []string{"https://example.com/a.png"})
			if waited := time.Since(began); err != nil || waited != want {
				t.Errorf("waited %s, want %s; error %v", waited, want, err)
			}
			time.Sleep(timeoutMemory * 2 / 3)
		}
	})
}
