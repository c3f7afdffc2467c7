package gencache

import "testing"

type sized int

func (s sized) Size() int { return int(s) }

func TestCacheKeepsWhatIsUsedWithinItsBudget(t *testing.T) {
	c := Cache[int, sized]{MaxBytes: 1000}
	has := func(key int) bool {
		_, ok := c.Get(key)
		return ok
	}
	for key := range 100 {
		c.Put(key, 100)
		if !has(0) {
			t.Fatalf("an entry in constant use was forgotten at %d", key)
		}
	}
	c.Put(100, 501)
	if held := len(c.young) + len(c.old); held > 10 || has(1) || has(100) {
		t.Errorf("it holds %d entries, or an idle or an oversized one", held)
	}
}
