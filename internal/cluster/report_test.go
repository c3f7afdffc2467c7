package cluster

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/engine/feed"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/kvcache"
)

// fullReport sets every field of the first version.
func fullReport() *report {
	place := routing.RankID{URL: "http://a:1", Rank: 1}
	return &report{
		From: "a", To: "b", Version: "v", Link: 1, Number: 2, Missed: 3, Hears: true, Recalled: true, HasEdits: true,
		State: state{
			Loads:  []wireLoad{loadToWire(routing.Load{URL: "http://a:1", InFlight: 4, Handoffs: 5, Ranks: []routing.RankLoad{{Requests: 6, Active: 7, Queued: 8}}})},
			Digest: 9, Following: []uint64{10}, Reading: []uint64{11}, Leaving: true,
		},
		Edits: []wireEdit{editToWire(fleet.Edit{Name: "c", Drain: true, On: true, At: 12, Role: "decode", Spec: "c:1"})},
		Batches: []batch{{
			News: deltaToWire(routing.Delta{
				Prompts:   []routing.SentPrompt{{To: place, Chain: []uint64{13}}},
				Sessions:  []routing.SessionMove{{Key: 14, To: place, Moved: 15}},
				Responses: []routing.StoredResponse{{ID: "d", URL: "e", Model: "f", Key: "g", Made: 25}},
				Sketches:  []routing.RankSketches{{Of: place, Part: kvcache.SketchPart{Buckets: 16, Entries: []byte{17}}}},
			}),
			Polls: []enginePoll{{18, pollToWire(feed.Poll{Interruption: "h", Unanswered: true, Undecodable: "i", Batches: []feed.Batch{{
				Rank: 19, ID: 20, Undecodable: "j",
				Events: []kvcache.Event{
					{Type: kvcache.Stored, Hashes: []uint64{21}, Parent: 22, HasParent: true, BlockSize: 23, Tokens: []uint32{24}, Adapter: "k", Salt: "l", Counted: true},
					{Type: kvcache.Removed},
					{Type: kvcache.Cleared},
					{Type: kvcache.Inexact},
				},
			}}})}},
		}},
	}
}

// Routers of two releases run side by side during an upgrade.
func TestFirstVersionIsStillRead(t *testing.T) {
	message, err := os.ReadFile("testdata/report-v1.bin")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := decode(message); err != nil || !reflect.DeepEqual(got, fullReport()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestWireTypesConvertBothWaysWithoutLoss(t *testing.T) {
	got := fullReport()
	got.State.Loads[0] = loadToWire(got.State.Loads[0].load())
	got.Edits[0] = editToWire(got.Edits[0].edit())
	b := &got.Batches[0]
	b.News = deltaToWire(b.News.delta())
	b.Polls[0].Poll = pollToWire(b.Polls[0].Poll.poll())
	if !reflect.DeepEqual(got, fullReport()) {
		t.Errorf("got %+v", got)
	}
}

func TestAnyDamageIsNoticed(t *testing.T) {
	message := encode(fullReport())
	for i := range message {
		flipped := slices.Clone(message)
		flipped[i] ^= 1 << (i % 8)
		for _, damaged := range [][]byte{flipped, message[:i]} {
			if _, err := decode(damaged); err == nil {
				t.Fatalf("damage at byte %d passed", i)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	message := encode(fullReport())
	f.Add(message[:len(message)-crc32.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		if r, err := decode(binary.BigEndian.AppendUint32(slices.Clone(body), crc32.ChecksumIEEE(body))); err == nil {
			if _, err := decode(encode(r)); err != nil {
				t.Errorf("what was read cannot be sent on: %v", err)
			}
		}
	})
}

func TestFullBacklogIsReplacedByASnapshot(t *testing.T) {
	now := time.Now()
	for name, second := range map[string]queued{"too much": {size: maxBacklog, at: now}, "too old": {size: 1, at: now.Add(2 * peerTimeout)}} {
		l := &link{}
		l.push(queued{size: 2, at: now})
		if l.needsSnapshot {
			t.Errorf("%s: a snapshot is needed at once", name)
		}
		l.push(second)
		if !l.needsSnapshot || len(l.backlog) != 1 || l.backlog[0].size != second.size {
			t.Errorf("%s: needs a snapshot %t, backlog %+v", name, l.needsSnapshot, l.backlog)
		}
	}
}

func TestMissedReportAsksForASnapshotAndLateOneIsRefused(t *testing.T) {
	n, p := &Node{}, &peer{link: &link{}}
	for _, step := range []struct {
		link, number uint64
		admitted     bool
		missed       uint64
	}{{5, 1, true, 0}, {5, 2, true, 0}, {5, 4, true, 1}, {5, 3, false, 1}, {5, 4, false, 1}, {7, 1, true, 1}, {5, 5, false, 1}, {8, 2, true, 2}} {
		if admitted := n.admit(p, &report{Link: step.link, Number: step.number}); admitted != step.admitted || p.missed != step.missed {
			t.Errorf("%+v: admitted %t, missed %d", step, admitted, p.missed)
		}
	}
	n.admit(p, &report{Link: 8, Number: 3, Missed: 1})
	if !p.link.needsSnapshot {
		t.Error("a request for a snapshot was not noted")
	}
}
