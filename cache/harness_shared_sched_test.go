//go:build sched

package cache

import (
	"errors"
	"os"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/load"
	"github.com/offheap/offheap/cache/internal/log"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/roster"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/sched"
	"github.com/offheap/offheap/platform"
)

// A host stands for the OS under a tiny shared Cache: a file, its locks and a clock.
type host struct {
	tiny
	run    *sched.Run
	file   []byte
	locks  [record.MaxMembers]*process
	now    time.Duration
	joined bool
	reader *Reader // kept from the collector
}

var tinyRoster = roster.Plan{Processors: 1}

func newHost(r *sched.Run, y tiny) *host {
	const pageBytes = 64 << 10 // the largest
	return &host{tiny: y, run: r, file: make([]byte, (tinyRoster.Bytes()+y.plan(y.segments).MappedBytes)/pageBytes*pageBytes+pageBytes)}
}

// A process has one handle on a host's cache, once it has joined.
type process struct {
	tinyCache
	host   *host
	exited bool
}

func (h *host) start() *process {
	p := &process{host: h}
	p.join()
	return p
}

// join is Open, without the header and the door.
func (p *process) join() {
	h := p.host
	p.exited = false
	s := settings{policy: h.policy}
	if h.keys != ownHashes {
		s.hash = PrefixHash
	}
	s.clock = func() time.Duration { return h.now }
	o, c, now := h.cacheOptions(s, func(int, Cause) {}), new(Cache), h.now
	h.now = 0 // so that all clocks have one origin
	config := o.config()
	h.now = now
	m := log.Mapping{
		Arena:  orPanic(arena.MapFile(hostFile{b: h.file}, len(h.file), arena.Options{})),
		Roster: tinyRoster, Plan: h.plan(h.segments), Locks: p,
		Empty: !h.joined, Alone: h.locks == [record.MaxMembers]*process{},
		Leave: func(bool) error { p.exit(); return nil },
	}
	h.joined = true
	h.run.Cleanup(func() { // or the ledger would keep every run's file
		if !c.log.Closed() { // a kill during Close may have left the arena's mutex held
			m.Arena.Close()
		}
	})
	c.log.Store(orPanic(log.Join(config, m, func(l *log.Log, config *log.Config) {
		config.Loads = load.NewGroup[string, []byte](&config.Env, load.Options{}, l.Leases())
		c.loads, c.clock = config.Loads, config.Clock
	})))
	p.tinyCache = tinyCache{c, h.tiny}
}

func (p *process) TryLock(n int) (bool, error) {
	if atomics.Yield(); p.exited {
		return false, os.ErrClosed
	} else if p.host.locks[n] != nil {
		return false, nil
	}
	p.host.locks[n] = p
	return true, nil
}

func (p *process) Unlock(n int) error {
	if atomics.Yield(); p.exited {
		return os.ErrClosed
	} else if p.host.locks[n] != p {
		p.host.run.Failf("lock %d is freed by a process that does not hold it", n)
	}
	p.host.locks[n] = nil
	return nil
}

// exit frees the process's locks.
func (p *process) exit() {
	atomics.Yield()
	p.exited = true
	for n, holder := range p.host.locks {
		if holder == p {
			p.host.locks[n] = nil
		}
	}
}

// A hostFile can only be mapped.
type hostFile struct {
	platform.File
	b []byte
}

func (f hostFile) Map(int, platform.MapOptions) ([]byte, error) { return f.b, nil }
func (f hostFile) Release([]byte) error                         { return nil }
func (f hostFile) Unmap([]byte) error                           { return nil }

// numbered returns a script's calls, with ids from first on.
func (s script) numbered(first int) []call {
	calls := s.parse()
	for i := range calls {
		calls[i].id = first + i
	}
	return calls
}

// do makes a call. Beside a script's usual verbs, load is GetOrLoad and audit is Audit.
func (p *process) do(c call) {
	var err error
	switch c.verb {
	case "set":
		err = p.setTTL(c.key, c.item, c.ttl)
	case "stream":
		err = p.setFrom(c.key, c.item, c.ttl)
	case "swap":
		_, err = p.swap(c.key, c.item, c.ttl, Store)
	case "load":
		_, err = p.getOrLoad(c.key, func() item { return c.item })
	case "touch":
		p.touch(c.key, c.ttl)
	case "del":
		p.delete(c.key)
	case "get":
		p.getTTL(c.key)
	case "read":
		p.read(c.key)
	case "reap":
		p.DeleteExpired()
	case "index", "begin":
		p.resizeIndex(c)
	case "close":
		err = p.Close()
	case "tick":
		p.host.now++
	case "audit":
		err = p.Audit()
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		p.host.run.Failf("%s%d: %v", c.verb, c.key, err)
	}
}

func (p *process) doAll(calls []call) {
	for _, c := range calls {
		p.do(c)
	}
}

var exhaustive = os.Getenv("OFFHEAP_LONG") == "1"
