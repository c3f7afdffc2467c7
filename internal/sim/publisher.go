package sim

import (
	"encoding/binary"
	"math"
	"net"
	"slices"
	"sync"
	"time"
)

// highWaterMark is how many batches a subscriber may fall behind before it loses some.
const highWaterMark = 1 << 15

// publisher is one rank's PUB socket and the ROUTER socket that replays it. The topic is empty.
type publisher struct {
	cfg    Config
	rank   int
	format eventFormat

	mu          sync.Mutex
	next        uint64
	buffer      []batch              // the latest, oldest first
	subscribers map[chan []byte]bool // their queues
}

type batch struct {
	seq     uint64
	payload []byte
}

func (b batch) frames() [][]byte {
	return [][]byte{nil, binary.BigEndian.AppendUint64(nil, b.seq), b.payload}
}

func (p *publisher) publish(events []event, faults Faults) {
	payload := []byte(garbage)
	if !faults.CorruptEvents {
		payload = p.format.pack(p.cfg, time.Now(), events, p.rank)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	b := batch{p.next, payload}
	p.next++
	p.buffer = appendBounded(p.buffer, b, p.cfg.ReplayBuffer)
	if faults.DropEvents {
		return
	}
	wire := multipart(b.frames()...)
	for queue := range p.subscribers {
		select {
		case queue <- wire:
		default:
		}
	}
}

func (p *publisher) subscriberCount() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.subscribers)
}

// serveSubscriber sends batches to conn for as long as it is subscribed.
func (p *publisher) serveSubscriber(conn net.Conn) {
	sub, err := handshake(conn, "PUB", "SUB", "XSUB")
	if err != nil {
		return
	}
	queue := make(chan []byte, highWaterMark)
	var sender sync.WaitGroup
	sender.Go(func() {
		for wire := range queue {
			if sub.send(wire) != nil {
				return
			}
		}
	})
	for frames, err := sub.receive(); err == nil; frames, err = sub.receive() {
		if request := frames[0]; len(request) == 1 { // a longer one names a topic, which nothing matches
			p.setSubscribed(queue, request[0] == 1)
		}
	}
	p.setSubscribed(queue, false)
	close(queue)
	conn.Close() // frees the sender, if the peer has stopped reading
	sender.Wait()
}

func (p *publisher) setSubscribed(queue chan []byte, subscribed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if subscribed {
		p.subscribers[queue] = true
	} else {
		delete(p.subscribers, queue)
	}
}

// serveReplay answers each request with the buffered batches from its number on, then an end marker.
func (p *publisher) serveReplay(conn net.Conn) {
	dealer, err := handshake(conn, "ROUTER", "DEALER", "REQ")
	if err != nil {
		return
	}
	for frames, err := dealer.receive(); err == nil; frames, err = dealer.receive() {
		if len(frames) != 2 || len(frames[1]) != 8 {
			continue
		}
		for _, b := range append(p.since(binary.BigEndian.Uint64(frames[1])), batch{seq: math.MaxUint64}) {
			reply := b.frames()
			if p.cfg.EventForm != formArray { // versions that old leave the topic out
				reply = slices.Insert(reply, 0, nil)
			}
			if dealer.send(multipart(reply...)) != nil {
				return
			}
		}
	}
}

func (p *publisher) since(seq uint64) []batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.buffer), func(b batch) bool { return b.seq < seq })
}

// appendBounded appends item, and drops the oldest if there are then more than limit.
func appendBounded[T any](items []T, item T, limit int) []T {
	items = append(items, item)
	return items[max(0, len(items)-limit):]
}
