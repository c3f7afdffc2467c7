package tokenizer

import (
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestEveryByteOfAWordIsInItsKey(t *testing.T) {
	words := map[wordKey]string{}
	add := func(word string) {
		if twin, ok := words[keyOf(word)]; ok {
			t.Errorf("%q and %q share a key", word, twin)
		}
		words[keyOf(word)] = word
	}
	for size := 1; size <= maxCachedWord; size++ {
		zeros := strings.Repeat("\x00", size)
		add(zeros)
		for i := range size {
			add(zeros[:i] + "\x01" + zeros[i+1:])
		}
	}
}

func TestContendedSlotNeverMixesWords(t *testing.T) {
	var (
		slot wordSlot
		wg   sync.WaitGroup
	)
	for word, want := range map[string][]uint32{"one": {1, 1, 1, 1, 1, 1, 1, 1}, "two": {2, 2}} {
		wg.Go(func() {
			for range 50_000 {
				slot.store(keyOf(word), want)
				if got := slot.load(nil, keyOf(word)); len(got) > 0 && !slices.Equal(got, want) {
					t.Errorf("%q gives %v", word, got)
					return
				}
			}
		})
	}
	wg.Wait()
}
