package sim

import (
	"net/http"
	"testing"
)

func TestATranscriptDependsOnTheUpload(t *testing.T) {
	c := start(t, Config{Instant: true})
	c.header.Set("Content-Type", "multipart/form-data; boundary=B")
	upload := func(name, value, audio string) reply {
		return c.post("/v1/audio/transcriptions", "--B\r\nContent-Disposition: form-data; name=file; filename=a.wav\r\n\r\n%s\r\n"+
			"--B\r\nContent-Disposition: form-data; name=%s\r\n\r\n%s\r\n--B--\r\n", audio, name, value)
	}
	text := upload("model", DefaultModel, "RIFF1").expect(t, http.StatusOK, "usage.seconds", "1").field("text")
	equal(t, "streamed text", upload("stream", "true", "RIFF1").joined("choices.0.delta.content"), text)
	equal(t, "other audio's text is the same", upload("model", DefaultModel, "RIFF2").field("text") == text, false)
	upload("model", "other", "RIFF1").expect(t, http.StatusNotFound)
	c.post("/v1/audio/transcriptions", "--B--\r\n").expect(t, http.StatusBadRequest)
}
