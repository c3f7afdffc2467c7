package http1

import "testing"

func TestHopByHopIncludesWhatConnectionNames(t *testing.T) {
	for name, want := range map[string]bool{"TE": true, "Keep-Alive": true, "x-a": true, "X-B": true, "X": false, "Tea": false} {
		if got := HopByHop([]byte(name), []byte("X-A ,\tx-b")); got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
