package ports

import (
	"net/netip"
	"testing"
)

func TestSpareAddressesDifferAndAreNotEphemeral(t *testing.T) {
	const firstEphemeral = 32_768 // on Linux; macOS starts higher
	seen := map[string]bool{}
	for range 50 {
		address, err := Spare(t.Context())
		if err != nil || seen[address] || netip.MustParseAddrPort(address).Port() >= firstEphemeral {
			t.Fatalf("got %q, %v, after %v", address, err, seen)
		}
		seen[address] = true
	}
}
