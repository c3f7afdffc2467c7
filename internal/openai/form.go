package openai

import (
	"bytes"
	"mime"
	"net/http"
	"regexp"
	"strings"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/proxy/http1"
)

// Limits of a multipart form. An audio request has about ten parts.
const (
	maxParts       = 1000
	maxPartHeaders = 16 << 10
)

// encodedParameter finds the RFC 2231 spellings, which some parsers prefer to the plain one and others ignore.
var encodedParameter = regexp.MustCompile(`(?i)\b(name|boundary)\*`)

func isMultipart(contentType []byte) bool { return http1.HasPrefix(contentType, "multipart/") }

// parseForm walks the parts in place (RFC 2046, section 5.1.1): mime/multipart copies them and hides their offsets.
func (v *View) parseForm(contentType, body []byte) *inference.Error {
	mediaType, params, err := mime.ParseMediaType(string(contentType))
	if err != nil || mediaType != "multipart/form-data" || params["boundary"] == "" || encodedParameter.Match(contentType) {
		return inference.Errorf(http.StatusUnsupportedMediaType, "unsupported_media_type", "%s takes multipart/form-data with a boundary.", v.route.Name)
	}
	delimiter := []byte("\r\n--" + params["boundary"])
	first := bytes.Index(body, delimiter[2:])
	if first < 0 {
		return badForm("its boundary never appears")
	}
	if first > 0 && !bytes.HasSuffix(body[:first], []byte("\r\n")) {
		return badForm("its first boundary does not start a line")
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
			return badForm("a part has malformed headers, or lacks one valid Content-Disposition")
		}
		part := body[at : at+length+len(delimiter)]
		at += len(part)
		// A form cannot be edited inside a field, so one that could hold a router-only member goes whole.
		if v.routerOnly([]byte(name)) || hasRouterOnlyMembers([]byte(name)) || name == chatTemplate {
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
	// A parser that does not take this delimiter for the last would find parts that were never checked.
	if bytes.Contains(body[at:], delimiter[2:]) {
		return badForm("it goes on after its closing boundary")
	}
	v.Body = body[:kept+copy(body[kept:], body[at:])]
	v.Model = v.Body[v.modelAt:v.modelEnd]
	return nil
}

// partName refuses folded headers and bare line ends, where parsers disagree on what the name is.
func partName(part []byte) (name string, valueAt int, ok bool) {
	headers, _, found := bytes.Cut(part[:min(len(part), maxPartHeaders)], []byte("\r\n\r\n"))
	lines, startsLine := strings.CutPrefix(strings.TrimLeft(string(headers), " \t"), "\r\n")
	if !found || !startsLine {
		return "", 0, false
	}
	for line := range strings.SplitSeq(lines, "\r\n") {
		field, value, found := strings.Cut(line, ":")
		if !found || !http1.IsToken([]byte(field)) || strings.ContainsAny(value, "\r\n") {
			return "", 0, false
		}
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
	return params["name"], params["name"] != "" && !encodedParameter.MatchString(value)
}

func badForm(why string) *inference.Error {
	return inference.Errorf(http.StatusBadRequest, "invalid_form", "The body is not a valid multipart form: %s.", why)
}
