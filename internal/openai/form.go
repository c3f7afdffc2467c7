package openai

import (
	"bytes"
	"mime"
	"net/http"
	"strings"

	"github.com/warmgate/warmgate/internal/http1"
)

// Limits of a multipart form. An audio request has about ten parts.
const (
	maxParts       = 1000
	maxPartHeaders = 16 << 10
)

func isMultipart(contentType []byte) bool { return http1.HasPrefix(contentType, "multipart/") }

// parseForm walks the parts in place (RFC 2046, section 5.1.1): mime/multipart copies them and hides their offsets.
func (v *View) parseForm(contentType, body []byte) *Error {
	mediaType, params, err := mime.ParseMediaType(string(contentType))
	if err != nil || mediaType != "multipart/form-data" || params["boundary"] == "" {
		return Errorf(http.StatusUnsupportedMediaType, "unsupported_media_type", "%s takes multipart/form-data with a boundary.", v.route.Name)
	}
	delimiter := []byte("\r\n--" + params["boundary"])
	first := bytes.Index(body, delimiter[2:])
	if first < 0 {
		return badForm("its boundary never appears")
	}
	// A part runs from the end of one delimiter to the end of the next, so dropping one leaves a valid form.
	kept := first + len(delimiter) - 2
	at := kept
	for parts := 0; !bytes.HasPrefix(body[at:], []byte("--")); parts++ {
		length := bytes.Index(body[at:], delimiter)
		if length < 0 {
			return badForm("it has no closing boundary")
		}
		if parts == maxParts {
			return badForm("it has more than 1000 parts")
		}
		name, valueAt, ok := partName(body[at : at+length])
		if !ok {
			return badForm("a part lacks one valid Content-Disposition")
		}
		part := body[at : at+length+len(delimiter)]
		at += len(part)
		// A form cannot be edited inside a field, so the extra arguments go whole.
		if v.routerOnly([]byte(name)) || name == extraArguments {
			v.Dropped++
			continue
		}
		if name == "model" {
			if v.modelEnd != 0 {
				return duplicate(name)
			}
			v.modelAt, v.modelEnd = kept+valueAt, kept+length
		}
		kept += copy(body[kept:], part)
	}
	v.Body = body[:kept+copy(body[kept:], body[at:])]
	v.Model = v.Body[v.modelAt:v.modelEnd]
	return nil
}

func partName(part []byte) (name string, valueAt int, ok bool) {
	headers, _, found := bytes.Cut(part[:min(len(part), maxPartHeaders)], []byte("\r\n\r\n"))
	if !found {
		return "", 0, false
	}
	for line := range strings.SplitSeq(string(headers), "\r\n") {
		field, value, _ := strings.Cut(line, ":")
		if !strings.EqualFold(field, "content-disposition") {
			continue
		}
		if ok {
			return "", 0, false
		}
		if name, ok = dispositionName(value); !ok {
			return "", 0, false
		}
	}
	return name, len(headers) + len("\r\n\r\n"), ok
}

func dispositionName(value string) (string, bool) {
	_, params, err := mime.ParseMediaType(value)
	if err != nil {
		// Clients leave odd file names unescaped, and engines accept them.
		before, after, _ := strings.Cut(value, "; filename=")
		if _, params, err = mime.ParseMediaType(before); err != nil || strings.Contains(strings.ToLower(after), "name") {
			return "", false
		}
	}
	return params["name"], params["name"] != ""
}

func badForm(why string) *Error {
	return Errorf(http.StatusBadRequest, "invalid_form", "The body is not a valid multipart form: %s.", why)
}
