package prompt

import "testing"

func TestMemoKeepsWhatIsUsedWithinItsBudget(t *testing.T) {
	m := newMemo(1000)
	for key := range uint64(100) {
		m.put(key, &prepared{size: 100})
		if m.get(0) == nil {
			t.Fatalf("an entry in constant use was forgotten at %d", key)
		}
	}
	m.put(100, &prepared{size: 501})
	if held := len(m.young) + len(m.old); held > 10 || m.get(1) != nil || m.get(100) != nil {
		t.Errorf("it holds %d entries, or an idle or an oversized one", held)
	}
}
