package cluster

import (
	"bytes"
	"net/netip"
	"strings"

	"github.com/hashicorp/memberlist"
)

// delegate is what memberlist calls. It holds its own lock while it tells of members.
type delegate struct{ *Node }

func (d delegate) NotifyMsg(message []byte) { d.receive(message) }

// LocalState gives the edits to a router that joins, which has them by the time that it serves.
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

// listLog takes memberlist's log, which is also its only word of what it drops.
type listLog struct{ Parts }

// Words of its errors about traffic that is under another key, or is not gossip.
var foreignWords = []string{"decrypt", "Decrypt", "not encrypted", "encryption is not configured", "checksum", "unacceptable label", "Failed to decode"}

func (l listLog) Write(line []byte) (int, error) {
	text := string(bytes.TrimSpace(line))
	if strings.HasPrefix(text, "[DEBUG]") {
		return len(line), nil // One for each report.
	}
	for _, word := range foreignWords {
		if strings.Contains(text, word) {
			l.Metrics.Dropped(droppedForeign, 1)
			break
		}
	}
	l.Log.Debug("gossip", "memberlist", text)
	return len(line), nil
}
