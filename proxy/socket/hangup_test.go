package socket

import (
	"io"
	"strings"
	"testing"
)

type aborts chan struct{}

func (a aborts) Abort() {
	select {
	case a <- struct{}{}:
	default:
	}
}

func TestAHangUpIsSeenBehindPipelinedBytes(t *testing.T) {
	for name, hangUp := range map[string]func(connPair){
		"close":      func(l connPair) { _ = l.peer.Close() }, // With TLS, close_notify comes first.
		"half-close": func(l connPair) { _ = l.peerTCP.CloseWrite() },
		"reset":      func(l connPair) { _, _ = l.peerTCP.SetLinger(0), l.peerTCP.Close() },
		"interrupt":  connPair.Interrupt,
	} {
		t.Run(name, func(t *testing.T) {
			forEachMode(t, func(t *testing.T, l connPair) {
				next, aborted := strings.Repeat("next", 1000), make(aborts, 1)
				l.Watch(aborted)
				l.send(t, next)
				hangUp(l)
				receiveFrom(t, aborted)
				l.Unwatch()

				again := make(aborts, 1)
				l.Watch(again)
				receiveFrom(t, again)
				l.Unwatch()
				if strings.HasSuffix(name, "close") {
					l.expect(t, next)
					wantError(t, l.feedToEnd(), io.EOF)
				}
			})
		})
	}
}

func TestWatchingLosesNoBytesAndRaisesNoFalseAlarm(t *testing.T) {
	forEachMode(t, func(t *testing.T, l connPair) {
		aborted := make(aborts, 1)
		for i := range 100 {
			text := strings.Repeat(string(rune('a'+i%26)), 1+i*37)
			check(t, l.SetReadDeadline(longAgo))
			l.Watch(aborted)
			l.send(t, text)
			l.Unwatch()
			check(t, l.SetReadDeadline(longAgo.AddDate(200, 0, 0)))
			l.expect(t, text)
		}
		l.Interrupt()
		if len(aborted) > 0 {
			t.Fatal("aborted")
		}
	})
}
