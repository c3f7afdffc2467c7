package feed

import (
	"testing"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/routing/kvcache"
)

func followLive(t *testing.T, events port, tune ...func(*Feed)) *followed {
	return follow(t, Config{Kind: inference.VLLM, Sources: engine.SourcesAt(events.Addr().String(), "", 1)}, tune...)
}

func TestFeedWaitsForALatePublisher(t *testing.T) {
	events := listen(t, "127.0.0.1:0")
	events.Close()
	f := followLive(t, events)
	if f.awaitProblem("refused").Connected {
		t.Error("connected to nobody")
	}
	listen(t, events.Addr().String()).subscriber().send(0, storing(1))
	f.awaitBatches(1)
	f.want(kvcache.Complete, "", 1)
	if status := f.Status(); status.Problem != "" || status.LastEvent.IsZero() {
		t.Errorf("got %+v", status)
	}
}

func TestFeedWithoutReplayJoinsLateAndLosesAllToAGap(t *testing.T) {
	events := listen(t, "127.0.0.1:0")
	f := followLive(t, events)
	live := events.subscriber().send(7, storing(1))
	f.awaitBatches(1)
	f.want(kvcache.Degraded, "", 1)
	live.send(9, storing(2))
	f.wantGaps(1)
	f.want(kvcache.Degraded, "gap", 2)
}

func TestFeedMergesReplayedAndLiveBatches(t *testing.T) {
	f, live, _, replay := followPorts(t)
	answer := replay.request(0)
	live.send(1, storing(2)).send(2, storing(3)).send(3, removing(2)) // Stored twice, 2 would outlast its removal.
	answer.send(0, storing(1))
	if f.await("a batch", func(s Status) bool { return s.Batches == 1 }).Connected {
		t.Error("connected while the index is in the past")
	}
	answer.send(1, storing(2)).send(2, storing(3)).end()
	f.awaitBatches(4)
	f.want(kvcache.Complete, "", 1, 3)
}

func TestFeedFindsABatchFromBeforeTheSubscriptionTookEffect(t *testing.T) {
	f, _, _, replay := followPorts(t, func(f *Feed) { f.settleDelay = 0 })
	replay.request(0).send(0, storing(1)).end()
	replay.request(1).send(1, removing(1), storing(2)).end()
	f.awaitBatches(2)
	f.want(kvcache.Complete, "", 2)
}

func TestFeedReplaysAGap(t *testing.T) {
	f, live, _, replay := followPorts(t)
	replay.request(0).end()
	f.awaitBatches(0)
	f.want(kvcache.Complete, "")

	live.send(0, storing(1)).send(3, storing(3))
	replay.request(1).send(1, removing(1)).send(2, storing(2)).send(3, storing(3)).end()
	live.send(4, removing(3))
	f.awaitBatches(5)
	f.wantGaps(1)
	f.want(kvcache.Complete, "", 2)
}

func TestFeedEmptiesTheIndexWhenAReplayFallsShort(t *testing.T) {
	for name, c := range map[string]struct {
		answer func(peer)
		left   []uint32
	}{
		"its start has expired": {func(p peer) { p.send(2, storing(2)).end() }, []uint32{2, 3}},
		"all has expired":       {func(p peer) { p.send(4, storing(4)).end() }, []uint32{3}},
		"it ends early":         {func(p peer) { p.send(1, storing(2)).end() }, []uint32{3}},
		"it is cut off":         {func(p peer) { p.Close() }, []uint32{3}},
		"it is garbled":         {func(p peer) { p.raw("\x00\x01?") }, []uint32{3}},
	} {
		t.Run(name, func(t *testing.T) {
			f, live, _, replay := followPorts(t)
			replay.request(0).send(0, storing(1)).end()
			live.send(3, storing(3))
			c.answer(replay.request(1))
			f.wantGaps(1)
			f.want(kvcache.Degraded, "gap", c.left...)
		})
	}
}

func TestFeedAsksAgainForWhatALongReplayDropped(t *testing.T) {
	f, _, _, replay := followPorts(t)
	replay.request(0).send(0, storing(1)).send(5, storing(9))
	answer := replay.request(1)
	for seq := range uint64(highWaterMark) {
		answer.send(1 + seq)
	}
	answer.end()
	replay.request(1+highWaterMark).send(1+highWaterMark, removing(1), storing(2)).end()
	f.awaitBatches(2 + highWaterMark)
	f.want(kvcache.Complete, "", 2)
}

func TestFeedKeepsNothingOfAnUnfinishedReplay(t *testing.T) {
	f, _, _, replay := followPorts(t)
	replay.request(0).send(0, storing(1)).Close()
	replay.request(1).Close()
	f.awaitProblem("replay from")
	f.want(kvcache.Degraded, "gap")
}

func TestFeedGoesOnWithoutAFrozenReplayPort(t *testing.T) {
	f, live, _, _ := followPorts(t, func(f *Feed) { f.replayTimeout = 10 * time.Millisecond })
	f.awaitProblem(errReplayStalled.Error())
	live.send(0, storing(1))
	f.awaitBatches(1)
	f.want(kvcache.Complete, "", 1)
}

func TestFeedSeesARestartInNumbersThatFallBack(t *testing.T) {
	f, live, _, replay := followPorts(t)
	replay.request(0).send(0, storing(1)).send(1, storing(2)).end()
	live.send(1, storing(4)) // It has the number of a replayed batch, but is another.
	replay.request(0).send(0, storing(3)).end()
	f.awaitBatches(4)
	f.want(kvcache.Complete, "restart", 3, 4)
}

func TestFeedEmptiesTheIndexAtOnceOnDisconnect(t *testing.T) {
	for problem, fault := range map[string]func(peer){
		"EOF":            func(p peer) { p.Close() },
		"flags 0xf0":     func(p peer) { p.raw("\xf0\x00") },
		"a frame claims": func(p peer) { p.raw("\x02\x7f\xff\xff\xff\xff\xff\xff\xff") },
	} {
		t.Run(problem, func(t *testing.T) {
			f, live, events, replay := followPorts(t)
			replay.request(0).send(0, storing(1)).end()
			f.awaitBatches(1)
			fault(live)
			if f.awaitProblem(problem).Connected {
				t.Error("still connected")
			}
			f.want(kvcache.Degraded, "disconnected")

			events.subscriber()
			replay.request(0).send(0, storing(2)).end()
			f.awaitBatches(2)
			f.want(kvcache.Complete, "disconnected", 2)
		})
	}
}

func TestFeedNoticesAFrozenPublisher(t *testing.T) {
	events := listen(t, "127.0.0.1:0")
	f := followLive(t, events, func(f *Feed) { f.dialer.Heartbeat = 300 * time.Millisecond })
	events.subscriber().send(0, storing(1))
	f.awaitProblem("stopped answering")
	f.want(kvcache.Degraded, "disconnected")
}

func TestFeedShowsAnUnknownFormAndGoesOn(t *testing.T) {
	events := listen(t, "127.0.0.1:0")
	f := followLive(t, events)
	live := events.subscriber().send(0, storing(1)).send(1, []any{"BlockMoved"})
	f.awaitProblem("BlockMoved")
	f.want(kvcache.Degraded, "undecodable")
	live.raw("\x00\x01?")
	live.send(2, storing(2))
	f.awaitBatches(2)
	f.want(kvcache.Degraded, "undecodable undecodable", 2)
	if status := f.Status(); status.Undecodable != 2 || status.Gaps != 0 || status.Problem != "" {
		t.Errorf("got %+v", status)
	}
}

func TestFeedKeepsRanksApart(t *testing.T) {
	first, second := listen(t, "127.0.0.1:0"), listen(t, "127.0.0.1:0")
	f := follow(t, Config{Kind: inference.SGLang, Sources: []engine.EventSource{{Events: first.Addr().String()}, {Events: second.Addr().String()}}})
	first.subscriber().send(0, storing(1))
	other := second.subscriber().send(0, storing(2))
	f.awaitBatches(2)
	other.Close()
	if f.awaitProblem("rank 1: ").Connected {
		t.Error("connected with a rank missing")
	}
	f.want(kvcache.Complete, "disconnected", 1)
}
