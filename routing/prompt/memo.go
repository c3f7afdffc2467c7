package prompt

import (
	"hash/maphash"
	"sync"

	"github.com/ardanlabs/jinja"
)

// prepared is a message, or a list of tools, as a template is given it. Nothing may change it.
type prepared struct {
	value jinja.Value
	role  string
	media bool // mediaMark stands where its first media part was
	size  int  // about how many bytes it takes
}

// memo remembers what was prepared from a piece of JSON, since each turn of a chat repeats all
// the earlier ones. It keeps two generations, and forgets what a whole generation did not use.
type memo struct {
	seed   maphash.Seed // secret, so that no client can aim at another's entry
	budget int          // bytes a generation

	mu         sync.Mutex
	young, old map[uint64]*prepared
	used       int
}

func newMemo(maxBytes int) *memo {
	return &memo{seed: maphash.MakeSeed(), budget: maxBytes / 2, young: map[uint64]*prepared{}}
}

// key names what a style makes of a message, or of a list of tools.
func (m *memo) key(s style, text raw) uint64 {
	return maphash.Bytes(m.seed, text) ^ maphash.Comparable(m.seed, s)
}

func (m *memo) get(key uint64) *prepared {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.young[key]
	if p == nil {
		if p = m.old[key]; p != nil {
			m.add(key, p)
		}
	}
	return p
}

func (m *memo) put(key uint64, p *prepared) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(key, p)
}

func (m *memo) add(key uint64, p *prepared) {
	if p.size > m.budget {
		return
	}
	if m.used+p.size > m.budget {
		m.old, m.young, m.used = m.young, map[uint64]*prepared{}, 0
	}
	m.young[key] = p
	m.used += p.size
}
