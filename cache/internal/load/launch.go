package load

import "sync"

// An executor is a run of any key and value.
type executor interface{ execute(inline bool) }

// A launcher hands a run to a new goroutine. A go statement with an argument would allocate a closure
// for each, and these are reused.
type launcher struct {
	run   executor
	start func()
}

var launchers sync.Pool

// launch executes a run in a goroutine of its own.
func launch(r executor) {
	l, _ := launchers.Get().(*launcher)
	if l == nil {
		l = new(launcher)
		l.start = l.execute
	}
	l.run = r
	spawn(l.start)
}

func (l *launcher) execute() {
	r := l.run
	l.run = nil
	launchers.Put(l)
	r.execute(false)
}

// spawn is a variable for the schedule tests, which may start no goroutine.
var spawn = func(f func()) { go f() }
