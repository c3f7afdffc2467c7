package cluster

import (
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine/feed"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/kvcache"
	"github.com/warmgate/warmgate/routing/tenant"
)

// The types in this file are what a report carries. gob matches fields by name, so these names are the wire
// format, and stay as they are whatever the other packages call them. Routers of two releases can then share a cluster.

type wireLoad struct {
	URL                         string
	InFlight, Handoffs          int
	Ranks                       []wireRankLoad
	SilentStreams, SilentPrompt int
	ExtraSequences              int
	Moved, Finished             int
}

type wireRankLoad struct{ Requests, Active, Queued int }

type wireEdit struct {
	Subject wireSubject
	On      bool
	At      int64
	Role    string
	Spec    string
}

type wireSubject struct {
	Name  string
	Drain bool
}

type wireDelta struct {
	Prompts   []wirePrompt
	Sessions  []wireSession
	Responses []wireResponse
	Memories  []wireSketches // the wire format keeps this old name for sketches
	Turns     []wireTurn
	Tenants   []wireTenant
}

// wireRank is a rank of a replica. The wire format keeps Place, an old name, for the fields of this type.
type wireRank struct {
	URL  string
	Rank int
}

type wirePrompt struct {
	Place wireRank
	Chain []uint64
}

type wireSession struct {
	Key   uint64
	Place wireRank
	Moved int64
	Used  int64 // 0 from an older router
}

type wireResponse struct {
	ID, URL, Model, Key string
	Made                int64
	Used                int64 // 0 from an older router
}

type wireTurn struct {
	Model                string
	Place                wireRank
	Keys                 []uint64
	Tokens, Reused       int
	Returned, Recomputed int
}

type wireTenant struct {
	Tenant                         string
	Slots                          []wireSlot
	PromisedPrompt, PromisedTokens int
	PromiseDue                     time.Duration
}

type wireSlot struct {
	Router, Version  uint64
	Second           int64
	Requests, Tokens int
	Left             time.Duration
}

type wireOpen struct {
	Tenant   string
	Requests int
}

type wireSketches struct {
	Place wireRank
	Part  wirePart
}

type wirePart struct {
	Buckets int
	Entries []byte
}

type wirePoll struct {
	Broke       string // the wire format keeps this old name for Interruption
	Unanswered  bool
	Undecodable string
	Batches     []wireBatch
}

type wireBatch struct {
	Rank        int
	ID          uint64
	Events      []wireEvent
	Undecodable string
}

type wireEvent struct {
	Type          kvcache.EventType
	Hashes        []uint64
	Parent        uint64
	HasParent     bool
	BlockSize     int
	Tokens        []uint32
	Adapter, Salt string
	Counted       bool
}

func convertAll[From, To any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

func loadToWire(l routing.Load) wireLoad {
	ranks := convertAll(l.Ranks, func(r routing.RankLoad) wireRankLoad { return wireRankLoad(r) })
	return wireLoad{l.URL, l.InFlight, l.Handoffs, ranks, l.SilentStreams, l.SilentPrompt, l.ExtraSequences, l.Moved, l.Finished}
}

func (w wireLoad) load() routing.Load {
	ranks := convertAll(w.Ranks, func(r wireRankLoad) routing.RankLoad { return routing.RankLoad(r) })
	return routing.Load{
		URL: w.URL, InFlight: w.InFlight, Handoffs: w.Handoffs, Ranks: ranks,
		SilentStreams: w.SilentStreams, SilentPrompt: w.SilentPrompt, ExtraSequences: w.ExtraSequences, Moved: w.Moved, Finished: w.Finished,
	}
}

func editToWire(e fleet.Edit) wireEdit {
	return wireEdit{wireSubject(e.Subject), e.On, e.At, string(e.Role), e.Spec}
}

func (w wireEdit) edit() fleet.Edit {
	return fleet.Edit{Subject: fleet.Subject(w.Subject), On: w.On, At: w.At, Role: config.Role(w.Role), Spec: w.Spec}
}

func openToWire(o tenant.Open) wireOpen { return wireOpen(o) }

func (w wireOpen) open() tenant.Open { return tenant.Open(w) }

func tenantToWire(r tenant.Report) wireTenant {
	slots := convertAll(r.Slots, func(s tenant.SlotReport) wireSlot { return wireSlot(s) })
	return wireTenant{r.Tenant, slots, r.PromisedPrompt, r.PromisedTokens, r.PromiseDue}
}

func (w wireTenant) report() tenant.Report {
	return tenant.Report{
		Tenant: w.Tenant, Slots: convertAll(w.Slots, func(s wireSlot) tenant.SlotReport { return tenant.SlotReport(s) }),
		PromisedPrompt: w.PromisedPrompt, PromisedTokens: w.PromisedTokens, PromiseDue: w.PromiseDue,
	}
}

func deltaToWire(d routing.Delta) wireDelta {
	return wireDelta{
		convertAll(d.Prompts, func(p routing.SentPrompt) wirePrompt { return wirePrompt{wireRank(p.To), p.Chain} }),
		convertAll(d.Sessions, func(s routing.SessionMove) wireSession { return wireSession{s.Key, wireRank(s.To), s.Moved, s.Used} }),
		convertAll(d.Responses, func(r routing.StoredResponse) wireResponse { return wireResponse(r) }),
		convertAll(d.Sketches, func(p routing.RankSketches) wireSketches { return wireSketches{wireRank(p.Of), wirePart(p.Part)} }),
		convertAll(d.Turns, func(t routing.TurnOutline) wireTurn {
			return wireTurn{t.Model, wireRank(t.On), t.Keys, t.Tokens, t.Reused, t.Returned, t.Recomputed}
		}),
		convertAll(d.Tenants, tenantToWire),
	}
}

func (w wireDelta) delta() routing.Delta {
	return routing.Delta{
		Prompts: convertAll(w.Prompts, func(p wirePrompt) routing.SentPrompt {
			return routing.SentPrompt{To: routing.RankID(p.Place), Chain: p.Chain}
		}),
		Sessions: convertAll(w.Sessions, func(s wireSession) routing.SessionMove {
			return routing.SessionMove{Key: s.Key, To: routing.RankID(s.Place), Moved: s.Moved, Used: s.Used}
		}),
		Responses: convertAll(w.Responses, func(r wireResponse) routing.StoredResponse { return routing.StoredResponse(r) }),
		Tenants:   convertAll(w.Tenants, wireTenant.report),
		Turns: convertAll(w.Turns, func(t wireTurn) routing.TurnOutline {
			return routing.TurnOutline{
				Model: t.Model, On: routing.RankID(t.Place), Keys: t.Keys, Tokens: t.Tokens, Reused: t.Reused,
				Returned: t.Returned, Recomputed: t.Recomputed,
			}
		}),
		Sketches: convertAll(w.Memories, func(p wireSketches) routing.RankSketches {
			return routing.RankSketches{Of: routing.RankID(p.Place), Part: kvcache.SketchPart(p.Part)}
		}),
	}
}

func pollToWire(p feed.Poll) wirePoll {
	return wirePoll{p.Interruption, p.Unanswered, p.Undecodable, convertAll(p.Batches, func(b feed.Batch) wireBatch {
		return wireBatch{b.Rank, b.ID, convertAll(b.Events, func(e kvcache.Event) wireEvent { return wireEvent(e) }), b.Undecodable}
	})}
}

func (w wirePoll) poll() feed.Poll {
	batches := convertAll(w.Batches, func(b wireBatch) feed.Batch {
		events := convertAll(b.Events, func(e wireEvent) kvcache.Event { return kvcache.Event(e) })
		return feed.Batch{Rank: b.Rank, ID: b.ID, Events: events, Undecodable: b.Undecodable}
	})
	return feed.Poll{Interruption: w.Broke, Unanswered: w.Unanswered, Undecodable: w.Undecodable, Batches: batches}
}
