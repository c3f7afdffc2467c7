package proxy

import (
	"bytes"
	"crypto/sha256"
	"net/http"

	"github.com/valyala/fasthttp"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/proxy/http1"
)

// keyring maps digests to names, so that a look-up's timing says nothing of a secret.
type keyring map[[sha256.Size]byte]string

func newKeyring(names map[string]string) keyring {
	ring := make(keyring, len(names))
	for secret, name := range names {
		ring[sha256.Sum256([]byte(secret))] = name
	}
	return ring
}

// identify returns the name of the request's key, given in OpenAI's header or in Anthropic's.
func (ring keyring) identify(h *fasthttp.RequestHeader) (string, *inference.Error) {
	if len(ring) == 0 {
		return "", nil
	}
	var bearer []byte
	if value := h.PeekCanonical([]byte(fasthttp.HeaderAuthorization)); http1.HasPrefix(value, "bearer ") {
		bearer = bytes.TrimSpace(value[len("bearer "):])
	}
	problem := `The request has no API key. Send "Authorization: Bearer KEY".`
	for _, secret := range [...][]byte{bearer, h.PeekCanonical([]byte("X-Api-Key"))} {
		if len(secret) == 0 {
			continue
		}
		if name, known := ring[sha256.Sum256(secret)]; known {
			return name, nil
		}
		problem = "The API key is not one of this router's."
	}
	return "", &inference.Error{Status: http.StatusUnauthorized, Code: "invalid_api_key", Message: problem}
}
