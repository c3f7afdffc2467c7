package cluster

import (
	"bytes"
	"net/netip"
	"strings"

	"github.com/hashicorp/memberlist"
)

// delegate receives memberlist's callbacks. memberlist holds its own lock during NotifyJoin and NotifyLeave.
type delegate struct{ *Node }

func (d delegate) NotifyMsg(message []byte) { d.receive(message) }

// LocalState sends the fleet's edits as part of a join, so that a new router has them before it serves.
func (d delegate) LocalState(join bool) []byte {
	if !join {
		return nil
	}
	return encode(&report{HasEdits: true, Edits: convertAll(d.parts.Fleet.Edits(), editToWire)})
}

func (d delegate) MergeRemoteState(message []byte, _ bool) {
	if r := d.decode(message); r != nil {
		d.merge(r)
	}
}

func (d delegate) NotifyJoin(member *memberlist.Node) {
	ip, _ := netip.AddrFromSlice(member.Addr)
	d.addPeer(member.Name, netip.AddrPortFrom(ip.Unmap(), member.Port))
}

func (d delegate) NotifyLeave(member *memberlist.Node) { d.losePeer(member.Name) }

func (delegate) NotifyUpdate(*memberlist.Node)   {}
func (delegate) NodeMeta(int) []byte             { return nil }
func (delegate) GetBroadcasts(_, _ int) [][]byte { return nil }

// memberlistLog receives memberlist's log, which is the only place where memberlist reports the traffic that it drops.
type memberlistLog struct{ Parts }

// foreignPhrases appear in memberlist's errors about traffic that has another key, or is not gossip.
var foreignPhrases = []string{"decrypt", "Decrypt", "not encrypted", "encryption is not configured", "checksum", "unacceptable label", "Failed to decode"}

func (l memberlistLog) Write(line []byte) (int, error) {
	text := string(bytes.TrimSpace(line))
	if strings.HasPrefix(text, "[DEBUG]") {
		return len(line), nil // memberlist logs a debug line for every report.
	}
	for _, phrase := range foreignPhrases {
		if strings.Contains(text, phrase) {
			l.Metrics.Dropped(droppedForeign, 1)
			break
		}
	}
	l.Log.Debug("gossip", "memberlist", text)
	return len(line), nil
}
