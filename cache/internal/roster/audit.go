//go:build audit || sched

package roster

import _ "sync/atomic" // lets the seam's operations inline

// Audit checks that a roster at rest has this member, and no reservation.
func (r *Roster) Audit(require func(ok bool, format string, args ...any)) {
	require(r.Has(r.number) && (!r.Shared() || r.rows[r.number].token.Load() == r.token), "this member has lost its row")
	for member := range r.rows {
		for _, v := range r.rows[member].reservations {
			require(v.used == 0 && v.wanted == 0, "member %d has reserved %+v", member, v)
		}
	}
}

// Has reports whether a row has a member.
func (r *Roster) Has(member int) bool {
	return !r.Shared() && member == 0 || r.Shared() && r.rows[member].token.Load() != 0
}
