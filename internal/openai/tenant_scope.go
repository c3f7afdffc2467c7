package openai

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/warmgate/warmgate/inference"
)

// A Scope keeps one request within its tenant's cache and priority. [View.Confine] takes the client's own values out
// of the body, and [Scope.For] gives each engine what it may have in their place. The zero value changes nothing.
type Scope struct {
	// Salt is the cache_salt for engines that heed one. It is empty if all tenants share one cache.
	Salt string
	// ClientSalted says that the client sent a salt too, so that every engine gets Salt.
	ClientSalted bool

	route     *Route
	namespace string
	mayRaise  bool

	session                  string
	hasEngineSession         bool
	priority, headerPriority askedPriority
	// mediaIDs and mediaHashes are where those values start in the body, in order.
	mediaIDs, mediaHashes []int
}

// isTenantField reports whether a top-level field bears on whose cache a request uses, or on its priority.
func isTenantField(key []byte) bool {
	switch string(key) {
	case "priority", "cache_salt",
		"session_id", "session_params", "mm_hashes", "mm_content_hashes", // SGLang
		"cache_prompt", "id_slot": // llama.cpp
		return true
	}
	return false
}

// Confine takes from a parsed request, in place, whatever could reach beyond its tenant's namespace or priority.
// An empty namespace confines only the priority. The header is whole lines, and is returned without its priority.
func (v *View) Confine(s *Scope, namespace string, mayRaise bool, header []byte) ([]byte, *inference.Error) {
	*s = Scope{route: v.route, namespace: namespace, mayRaise: mayRaise}
	header, s.headerPriority = cutPriorityHeader(header)
	if v.hasTenantFields {
		again := scanner{body: v.Body, view: &View{route: v.route}, scope: s}
		_ = again.run() // Parse has accepted this body.
	}
	if namespace == "" {
		return header, nil
	}
	if !s.ClientSalted {
		s.Salt = s.digest("salt", nil)
	}
	v.Salt = nil
	if s.hasEngineSession {
		return header, inference.Errorf(http.StatusBadRequest, "session_not_allowed",
			`The engines' sessions are not kept apart by tenant. Leave out "session_params", and send the whole prompt.`).About("session_params")
	}
	return header, v.scopeMedia(s)
}

// take notes a field for which isTenantField holds, and reports whether it is to leave the body.
// Of several copies the last counts, as it does for the engines.
func (s *Scope) take(key, value []byte) bool {
	if string(key) == "priority" {
		s.priority = readPriority(value)
		return true
	}
	if s.namespace == "" {
		return false
	}
	isSet := string(value) != "null" && string(value) != `""`
	switch string(key) {
	case "cache_salt":
		if isSet {
			s.Salt, s.ClientSalted = s.digest("salt", value), true
		}
	case "session_id":
		if isSet {
			s.session = s.digest("session", value)
		}
	case "session_params":
		s.hasEngineSession = Member(value, "id") != nil
	case "cache_prompt":
		return string(value) != "false"
	}
	return true
}

// scopeMedia makes the ids of media the tenant's own. An engine that knows an id does not read the media itself.
func (v *View) scopeMedia(s *Scope) *inference.Error {
	if len(s.mediaIDs) > MaxMedia || len(s.mediaHashes) > MaxMedia {
		return inference.Errorf(http.StatusBadRequest, "media_not_allowed", "The request has over %d ids or hashes of media.", MaxMedia)
	}
	// SGLang checks a hash against the content unless it is told to trust it, so a hash can only be left out.
	for _, at := range s.mediaHashes {
		if hash := v.Body[at:skipValue(v.Body, at)]; len(hash) >= len("null") {
			copy(hash, "null"+strings.Repeat(" ", len(hash)-len("null")))
		}
	}
	if len(s.mediaIDs) == 0 {
		return nil
	}
	body := make([]byte, 0, len(v.Body)+len(s.mediaIDs)*(2*digestBytes+len(`""`)))
	from := 0
	for _, at := range s.mediaIDs {
		end := skipValue(v.Body, at)
		body = append(body, v.Body[from:at]...)
		body = append(body, `"`+s.digest("media", v.Body[at:end])+`"`...)
		from = end
	}
	return v.Parse(v.route, nil, append(body, v.Body[from:]...)) // The view's offsets have moved.
}

// digestBytes is enough, since a client would have to match a given digest, and not merely find two that are equal.
const digestBytes = 16

// digest names a client's JSON value, which may be nil, within the namespace. It needs no secret, since no client's
// value reaches an engine in any other form. A string counts by its text, however it is escaped.
func (s *Scope) digest(purpose string, value []byte) string {
	var buffer [256]byte
	input := binary.AppendUvarint(buffer[:0], uint64(len(s.namespace)))
	input = append(append(input, s.namespace...), purpose...)
	if text, ok := Text(value); ok {
		input = append(append(input, '"'), text...)
	} else {
		input = append(input, ':')
		for piece := range Compact(value) {
			input = append(input, piece...)
		}
	}
	sum := sha256.Sum256(input)
	var text [2 * digestBytes]byte
	hex.Encode(text[:], sum[:digestBytes])
	return string(text[:])
}

// For returns what an engine's request gains: a header line, and members for [AppendMember]. Either may be empty.
func (s *Scope) For(engine inference.Engine, scale inference.PriorityScale) (header, members string) {
	if s.route == nil || s.route.Encoding != JSON {
		return "", ""
	}
	var buffer [160]byte
	added := buffer[:0]
	isolation := engine.Isolation(s.route.Name)
	if s.ClientSalted || s.Salt != "" && isolation == inference.BySalt {
		added = append(append(append(added, `,"cache_salt":"`...), s.Salt...), '"')
	}
	if s.Salt != "" && isolation == inference.ByNoReuse {
		added = append(added, `,"cache_prompt":false`...)
	}
	if s.session != "" {
		added = append(append(append(added, `,"session_id":"`...), s.session...), '"')
	}
	if priority := s.priority.limit(scale, s.mayRaise); priority != "" {
		added = append(append(added, `,"priority":`...), priority...)
	}
	if priority := s.headerPriority.limit(scale, s.mayRaise); priority != "" && engine == inference.VLLM {
		header = priorityHeader + " " + priority + "\r\n"
	}
	return header, string(bytes.TrimPrefix(added, []byte(",")))
}
