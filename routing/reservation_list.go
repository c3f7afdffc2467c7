package routing

// reservationList holds a replica's reservations in the order of their placement. Its links
// are in the reservations, so that it allocates nothing. It is guarded by the router's lock.
type reservationList struct {
	first, last *Reservation
}

func (list *reservationList) add(res *Reservation) {
	res.earlier = list.last
	if list.last == nil {
		list.first = res
	} else {
		list.last.later = res
	}
	list.last = res
}

func (list *reservationList) remove(res *Reservation) {
	if res.earlier == nil {
		list.first = res.later
	} else {
		res.earlier.later = res.later
	}
	if res.later == nil {
		list.last = res.earlier
	} else {
		res.later.earlier = res.earlier
	}
	res.earlier, res.later = nil, nil
}

// sent yields the reservations whose legs have been sent and need the engine's model.
func (list *reservationList) sent(yield func(*Reservation) bool) {
	for res := list.first; res != nil; res = res.later {
		if res.usesModel && res.sentAt.Load() != 0 && !yield(res) {
			return
		}
	}
}
