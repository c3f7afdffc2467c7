// Package inference names what routing, pd, proxy and metrics all speak of: the APIs, the engines,
// token counts and the router's own errors.
package inference

// API says how a route's requests and streamed events are shaped.
type API int

// The APIs. Other covers the routes that generate no text, such as embeddings.
const (
	Other API = iota
	Chat
	Completions
	Responses
	Messages
)

// APIs lists the APIs that generate text.
var APIs = [...]API{Chat, Completions, Responses, Messages}

// String returns the API's name as status and logs show it.
func (a API) String() string {
	return [...]string{"other", "chat", "completions", "responses", "messages"}[a]
}

// Usage holds a request's token counts, which are the engine's own wherever no other source is named.
type Usage struct {
	Prompt     int
	Completion int
	Cached     int
	Reported   bool // the reply carried counts
	HasCached  bool // the reply said how many prompt tokens were cached, zero included
}
