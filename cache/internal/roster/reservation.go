package roster

import _ "sync/atomic" // lets the seam's operations inline

// A reservation is a member's part of a quota. The methods in this file share them out, and their
// callers must take turns, as under the lock of the engine's queues.
type reservation struct {
	used, wanted int64
	ticket       uint32 // its place in the line of members that want more; it wraps
	// check is a hash of the rest. Without it, others would wait for good on a damaged
	// reservation of an idle member.
	check uint32
}

func (v *reservation) sum(member int, kind Kind) uint32 {
	const odd = 0x9e3779b97f4a7c15
	sum := uint64(2*member) + uint64(kind)
	for _, word := range [...]uint64{uint64(v.ticket), uint64(v.used), uint64(v.wanted)} {
		sum = (sum ^ sum>>32 + word + 1) * odd
	}
	return uint32(sum >> 32)
}

// update changes the member's own reservation, having told it what is in use.
func (r *Roster) update(q *Quota, change func(own *reservation)) {
	own := &r.rows[r.number].reservations[q.kind]
	if own.check != own.sum(r.number, q.kind) {
		*own = reservation{}
	}
	own.used = q.used.Load()
	change(own)
	own.check = own.sum(r.number, q.kind)
}

// Report tells the other members how much of a quota this one uses. Unless it is waiting for
// more, it also leaves their line.
func (r *Roster) Report(q *Quota, waiting bool) {
	r.update(q, func(own *reservation) {
		if !waiting {
			own.wanted = 0
		}
	})
}

// Request takes so many bytes of a quota, if there is room after the members that came before.
// Otherwise the member waits in their line, for which it draws a ticket.
func (r *Roster) Request(q *Quota, bytes int64, ticket func() uint64) (granted bool) {
	r.update(q, func(own *reservation) {
		if own.wanted == 0 {
			own.ticket = uint32(ticket())
		}
		own.wanted = bytes
		total := bytes + q.used.Load()
		for i := range r.rows {
			v := &r.rows[i].reservations[q.kind]
			if v == own || v.used|v.wanted == 0 || v.check != v.sum(i, q.kind) {
				continue
			}
			if r.rows[i].token.Load() == 0 { // by damage; nobody reaps a row that seems free
				continue
			}
			total += v.used
			if int32(v.ticket-own.ticket) < 0 {
				total += v.wanted
			}
		}
		granted = total <= q.limit
		if granted {
			own.used, own.wanted = q.used.Add(bytes), 0
		}
	})
	return granted
}

// CancelReservations ends those of the members that match.
func (r *Roster) CancelReservations(match func(member int) bool) {
	for i := range r.rows {
		if match(i) {
			r.rows[i].reservations = [2]reservation{} //guard:dead-reservation
		}
	}
}
