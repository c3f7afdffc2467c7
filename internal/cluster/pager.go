package cluster

import (
	"iter"

	"github.com/warmgate/warmgate/routing"
)

// pager holds a page of the past until it has been sent. A nil one has ended.
type pager struct {
	next    func() (routing.Delta, bool)
	stop    func()
	current routing.Delta
	held    bool
	over    bool
}

func newPager(pages iter.Seq[routing.Delta]) *pager {
	p := new(pager)
	p.next, p.stop = iter.Pull(pages)
	return p
}

func (p *pager) ended() bool { return p == nil || p.over }

func (p *pager) page() (page routing.Delta, some bool) {
	if p.ended() {
		return page, false
	}
	if !p.held {
		p.current, p.held = p.next()
		p.over = !p.held
	}
	return p.current, p.held
}

func (p *pager) turn() {
	if p != nil {
		p.held = false
	}
}

func (p *pager) close() {
	if p != nil {
		p.stop()
	}
}
