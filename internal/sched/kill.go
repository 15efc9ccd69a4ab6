//go:build sched

package sched

// Mortal calls f, and reports whether it was killed. A schedule may kill it at any
// step but a wait, and that is no preemption. As in a killed process, nothing more of
// f then happens, not even its deferred calls. The calling thread goes on.
//
// The dead call's stack is unwound after the run's cleanups, so what its deferred calls
// touch must not outlast the run.
func (r *Run) Mortal(f func()) (killed bool) {
	me := r.current
	if me == alone || r.mortals[me] != nil {
		r.Failf("Mortal is for a thread, and does not nest")
	}
	if len(r.spares) == 0 {
		r.spares = append(r.spares, newWorker())
	}
	w, returned := r.spares[len(r.spares)-1], false
	r.spares, r.mortals[me] = r.spares[:len(r.spares)-1], w
	w.run, w.body = r, func() {
		f()
		returned = true
	}
	for w.resume(); !returned && !r.dying; w.resume() {
		r.workers[me].yield(struct{}{})
	}
	if r.mortals[me], r.dying = nil, false; returned {
		r.spares = append(r.spares, w)
	} else {
		r.corpses = append(r.corpses, w)
	}
	return !returned
}

// unwindCorpses gets the workers of killed calls back. Each step that one tries panics.
func (r *Run) unwindCorpses() {
	r.unwinding = true
	for _, w := range r.corpses {
		w.resume()
	}
	r.spares = append(r.spares, r.corpses...)
}
