package engine

import "testing"

func TestAListTellsItsContext(t *testing.T) {
	for _, kind := range []string{"vllm", "llamacpp"} {
		listing, err := replay(kind).Models(t.Context())
		if err != nil || listing.ContextLength() != 2048 {
			t.Errorf("%s: a context of %d, error %v", kind, listing.ContextLength(), err)
		}
	}
}
