package admin

import (
	"net/netip"
	"testing"
)

func TestAnAddressWithNoPortFindsTheTokenOfItsScheme(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for address, listener := range map[string]string{"http://127.0.0.1": "127.0.0.1:80", "https://127.0.0.1": "127.0.0.1:443"} {
		token, _, err := GenerateToken(netip.MustParseAddrPort(listener))
		if err != nil {
			t.Fatal(err)
		}
		client, err := NewClient(address, "")
		if err != nil {
			t.Fatal(err)
		}
		if client.findToken(t.Context()) != token {
			t.Errorf("%s does not find the token of %s", address, listener)
		}
	}
}
