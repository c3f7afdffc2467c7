package proxy_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"
	brotli "github.com/molecule-man/go-brrr"

	"github.com/warmgate/warmgate/internal/config"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

var compressors = map[string]func(io.Writer) (io.WriteCloser, error){
	"gzip":    func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriterLevel(w, gzip.BestSpeed) },
	"deflate": func(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriterLevel(w, zlib.BestSpeed) },
	"zstd":    func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)) },
	"br":      func(w io.Writer) (io.WriteCloser, error) { return brotli.NewWriter(w, 1) },
}

func compress(t *testing.T, encoding, text string) string {
	t.Helper()
	var packed bytes.Buffer
	w, err := compressors[encoding](&packed)
	kit.Must(t, err)
	_, err = io.WriteString(w, text)
	kit.Must(t, err)
	kit.Must(t, w.Close())
	return packed.String()
}

func paddedChat(size int) string { return kit.Chat + strings.Repeat(" ", size-len(kit.Chat)) }

func TestCompressedBodyIsServedWithinMaxBody(t *testing.T) {
	const limit = 300_000
	router, engine := mockRouter(t, nil, func(cfg *config.Config) { cfg.MaxBody, cfg.MaxBuffered = limit, limit })
	for encoding := range compressors {
		header := "Content-Encoding: " + strings.ToUpper(encoding)
		for _, body := range []string{kit.Chat, paddedChat(limit)} {
			router.Post(kit.ChatPath, compress(t, encoding, body), header).OK(t)
			kit.Equal(t, encoding+" arrives uncompressed", engine.Last().Body == body, true)
			kit.Equal(t, "Content-Encoding at the engine", engine.Last().Header.Get("Content-Encoding"), "")
		}
		router.Post(kit.ChatPath, compress(t, encoding, paddedChat(limit+1)), header).Refused(t, http.StatusRequestEntityTooLarge, "body_too_large")

		packed := compress(t, encoding, `{"rid":1,"model":"sim-model"}`)
		router.Raw(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: x\r\n%s\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n",
			kit.ChatPath, header, len(packed), packed)).Reply().OK(t)
		kit.Equal(t, "checked like any body", strings.ReplaceAll(engine.Last().Body, " ", ""), `{"model":"sim-model"}`)

		for _, broken := range []string{packed[:len(packed)-1], packed[:1], kit.Chat} {
			router.Post(kit.ChatPath, broken, header).Refused(t, http.StatusBadRequest, "invalid_encoding")
		}
	}
	router.WaitIdle()
	kit.Equal(t, "bytes held", router.Metric("warmgate_buffered_bytes"), 0)
}

func TestUnknownEncodingIsToldTheKnownOnes(t *testing.T) {
	router, _ := mockRouter(t, nil)
	reply := router.Post(kit.ChatPath, kit.Chat, "Content-Encoding: gzip, br").Refused(t, http.StatusUnsupportedMediaType, "unsupported_media_type")
	kit.Equal(t, "Accept-Encoding", reply.Header.Get("Accept-Encoding"), "gzip, deflate, zstd, br")
}

func TestDecompressedBytesCountAsBuffered(t *testing.T) {
	answer := make(chan struct{})
	router, engine := mockRouter(t, func(w http.ResponseWriter, _ *http.Request) {
		<-answer
		_, _ = io.WriteString(w, kit.Answer)
	}, func(cfg *config.Config) { cfg.MaxBody, cfg.MaxBuffered = 3<<20, 4<<20 })
	release := sync.OnceFunc(func() { close(answer) })
	defer release()
	packed := compress(t, "zstd", paddedChat(3<<20))
	first := router.Go(t.Context(), kit.ChatPath, packed, "Content-Encoding: zstd")
	kit.Eventually(t, "the engine has it", func() bool { return len(engine.Received()) == 1 })
	kit.Equal(t, "bytes held", router.Metric("warmgate_buffered_bytes"), 3<<20)
	router.Post(kit.ChatPath, packed, "Content-Encoding: zstd").Refused(t, http.StatusServiceUnavailable, "buffer_full")
	release()
	(<-first).OK(t)
}

func TestSmallBodyCannotMakeTheRouterAllocateMuch(t *testing.T) {
	router, _ := mockRouter(t, nil, func(cfg *config.Config) { cfg.MaxBody = 1 << 20 })
	allocated := func() uint64 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.TotalAlloc
	}
	refuse := func(encoding, packed string, status int, code string) {
		before := allocated()
		router.Post(kit.ChatPath, packed, "Content-Encoding: "+encoding).Refused(t, status, code)
		if spent := allocated() - before; spent > 48<<20 {
			t.Errorf("%s: %d bytes cost %d MiB", encoding, len(packed), spent>>20)
		}
	}
	huge := paddedChat(64 << 20)
	for encoding := range compressors {
		refuse(encoding, compress(t, encoding, huge), http.StatusRequestEntityTooLarge, "body_too_large")
	}
	// These frames hold "{}", and ask for a window of 256 MiB: outright, and by claiming to be one segment of that size.
	for _, head := range []string{"\x00\x90", "\xa0\x00\x00\x00\x10"} {
		refuse("zstd", "\x28\xb5\x2f\xfd"+head+"\x11\x00\x00{}", http.StatusBadRequest, "invalid_encoding")
	}
}
