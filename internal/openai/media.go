package openai

import "bytes"

// MaxMedia bounds the media sources that are listed for a request, not counting data URLs. A video sent as frames has hundreds.
const MaxMedia = 10_000

// A position says what engines take a value for. Following it down from the top of a body tells an image's URL from
// the same words in a tool's schema or arguments, which no engine fetches. The elements of an array share its position.
type position uint8

const (
	elsewhere position = iota
	inRequest
	inContent     // a message, an item or a document
	inContentPart // a part of one of those
	atMediaID     // the "uuid" by which vLLM caches a part's media
	atMediaHash   // the "content_hash" by which SGLang may
	inBlockSource // the "source" of a block in the Messages API
	inInlineMedia // "input_audio" or "input_video"
	// A string in these last two can make an engine fetch a URL or open a file.
	inMedia
	inInlineData // base64 for most engines, but llama.cpp takes a URL too
)

// of returns the position of an object's member. A part's "type" is ignored, since vLLM can do without it.
func (p position) of(key []byte) position {
	switch p {
	case inRequest:
		switch string(key) {
		case "messages", "input", "inputs", "system", "state", "previous_input_messages",
			"query", "queries", "documents", "items", "text_1", "text_2", "data_1", "data_2":
			return inContent
		case "content":
			return inContentPart
		case "image_data", "video_data", "audio_data", "images", "videos", "audio":
			return inMedia
		}
	case inContent, inContentPart:
		switch string(key) {
		case "messages":
			return inContent
		case "content", "output":
			return inContentPart
		case "uuid":
			if p == inContentPart { // A document's own is text for the model.
				return atMediaID
			}
		case "image_url", "video_url", "audio_url", "file_url", "image", "video", "images":
			return inMedia
		case "input_audio", "input_video":
			return inInlineMedia
		case "source":
			return inBlockSource
		}
	case inBlockSource:
		switch string(key) {
		case "url":
			return inMedia
		case "content":
			return inContentPart
		}
	case inInlineMedia, inMedia:
		switch string(key) {
		case "url":
			return inMedia
		case "data":
			return inInlineData
		case "content_hash":
			return atMediaHash
		}
	}
	return elsewhere
}

// noteMedia lists a string from a position of media, unless its first bytes show that it is inline data.
func (v *View) noteMedia(p position, quoted []byte) {
	text := quoted[1 : len(quoted)-1]
	if len(text) == 0 || bytes.HasPrefix(text, []byte("data:")) || len(v.Media) > MaxMedia {
		return
	}
	if p == inMedia || startsAsURL(text) {
		v.Media = append(v.Media, quoted)
	}
}

// noteMediaID lists the id or hash that starts at valueAt, if the scan is for a scope.
func (s *scanner) noteMediaID(valueAt int) {
	s.view.hasTenantFields = true
	if s.scope == nil || bytes.HasPrefix(s.body[valueAt:], []byte("null")) {
		return
	}
	list := &s.scope.mediaIDs
	if s.next == atMediaHash {
		list = &s.scope.mediaHashes
	}
	if len(*list) <= MaxMedia {
		*list = append(*list, valueAt)
	}
}

// startsAsURL reports whether a string, with its escapes as written, may start with "http" or "file".
func startsAsURL(text []byte) bool {
	start := text[:min(len(text), len("http")+1)]
	return bytes.HasPrefix(start, []byte("http")) || bytes.HasPrefix(start, []byte("file")) || bytes.Contains(start, []byte(`\u`))
}
