//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"encoding/json"
	mathrand "math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// A wave of chats fills about three quarters of two replicas' caches.
const (
	waveChats = 9
	waveTurns = 4
)

// A dialogue is a chat that grows by the engine's real answers.
type dialogue struct {
	random   *mathrand.Rand
	nonce    string
	messages []params
	extra    params // further fields of the request
	last     turn
}

// A turn is what the router and the engine said about one request.
type turn struct {
	tokens
	id, replica, route, predicted string
}

// newDialogue starts with a nonce, so that nothing sent before can be a hit for it.
func newDialogue(seed uint64) *dialogue {
	d := &dialogue{random: mathrand.New(mathrand.NewPCG(seed, 0)), nonce: rand.Text()}
	d.say("system", d.nonce+" "+d.words(60+d.random.IntN(40)))
	return d
}

var vocabulary = strings.Fields(`the river town keeps a market where bakers sell warm bread and children
	watch boats pass under its old stone bridge, don't they? 1984 café 世界 🙂 x=f(y);`)

func (d *dialogue) words(count int) string {
	words := make([]string, count)
	for i := range words {
		words[i] = vocabulary[d.random.IntN(len(vocabulary))]
	}
	return strings.Join(words, " ")
}

func (d *dialogue) say(role, content string) {
	d.messages = append(d.messages, params{"role": role, "content": content})
}

// next adds a question and its answer.
func (d *dialogue) next(t *testing.T, r *router) turn {
	t.Helper()
	d.say("user", d.words(10+d.random.IntN(20)))
	request := chat.request(false, params{"messages": d.messages, "max_tokens": 3}, d.extra)
	body, err := json.Marshal(request)
	must(t, err)
	answer := r.alice.fetch(t, http.MethodPost, "/v1/chat/completions", string(body)).ok(t)
	d.say("assistant", chat.textOf(answer))
	d.last = turn{
		tokens:    chat.tokensOf(answer),
		id:        answer.header.Get("X-Warmgate-Request-Id"),
		replica:   answer.replica,
		route:     answer.header.Get("X-Warmgate-Route"),
		predicted: answer.header.Get("X-Warmgate-Cached-Tokens"),
	}
	return d.last
}

// A wave is the same chats in the same order every time, but for nonces and answers.
type wave struct {
	random *mathrand.Rand
	chats  []*dialogue
}

func newWave() *wave {
	w := &wave{random: mathrand.New(mathrand.NewPCG(1, 1))}
	for seed := range uint64(waveChats) {
		w.chats = append(w.chats, newDialogue(seed))
	}
	return w
}

// play gives each chat that many turns. In a fixed order, round-robin
// would send a chat always, or never, to the replica of its last turn.
func (w *wave) play(turns int, next func(*dialogue) turn) (used tokens) {
	for range turns {
		w.random.Shuffle(len(w.chats), func(i, j int) { w.chats[i], w.chats[j] = w.chats[j], w.chats[i] })
		for _, d := range w.chats {
			used = used.plus(next(d).tokens)
		}
	}
	return used
}

// heldBy returns the chats whose last turn went to e.
func (w *wave) heldBy(e *engine) []*dialogue {
	return slices.DeleteFunc(slices.Clone(w.chats), func(d *dialogue) bool { return d.last.replica != e.name })
}

func (a tokens) hitRate() float64 { return float64(a.cached) / float64(a.prompt) }
