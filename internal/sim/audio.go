package sim

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
)

// audioBytesPerSecond is the rate of 16-bit mono at 16 kHz. Every upload is assumed to have that format.
const audioBytesPerSecond = 32_000

// transcribe gives a transcript that depends on every byte of the upload.
func (x *exchange) transcribe() error {
	x.r.Body = io.NopCloser(bytes.NewReader(x.body))
	if err := x.r.ParseMultipartForm(maxBody); err != nil { // with this limit nothing goes to disk
		return schemaError("Invalid form: %v", err)
	}
	file, _, err := x.r.FormFile("file")
	if err != nil {
		return schemaError("Field required: file")
	}
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	if err != nil {
		return err
	}
	audio := textPrompt(hex.EncodeToString(sum.Sum(nil)))
	j, err := x.newJob(jobSpec{Model: x.r.FormValue("model"), prompts: []prompt{audio}})
	if err != nil {
		return err
	}
	if x.r.FormValue("stream") == "true" {
		return x.streamChoices(j, choiceFormat{idPrefix: "transcribe-", chunkObject: "transcription.chunk", pieces: x.chatDeltas}, false)
	}
	if err := j.complete(x.context()); err != nil {
		return err
	}
	seconds := (size + audioBytesPerSecond - 1) / audioBytesPerSecond
	return x.reply(object{"text": j.sequences[0].text(), "usage": object{"type": "duration", "seconds": seconds}})
}
