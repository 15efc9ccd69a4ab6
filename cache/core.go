package cache

import (
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"runtime"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/keyhash"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/gate"
	"github.com/offheap/offheap/internal/race"
	"github.com/offheap/offheap/lockfree"
)

// core is what Cache and Table share: everything but the place of the entries.
//
// Its memory is unmapped only when it is collected, so a method must keep it
// alive past its last access to that memory. Writers do so by leaving the gate,
// and readers by asking whether it is closed.
type core struct {
	index    index.Index
	hasher   keyhash.Hasher
	seed     maphash.Seed
	counters *lockfree.Counters // nil in a zero Cache or Table
	gate     gate.Gate
	mode     atomics.Mode
	policy   Policy
	maxHits  uint8
	clock    expiry.Clock
	history  history

	arenas  []*arena.Arena
	loadEnv engine.Env
	token   race.Token
}

func (c *core) init(s settings) {
	c.mode, c.policy, c.maxHits = atomics.ModeOf(s.singleOwner), s.policy, s.maxHits()
	c.hasher, c.seed, c.clock = keyhash.New(s.hash == PrefixHash), maphash.MakeSeed(), expiry.NewClock(s.clock, 0)
	c.loadEnv = engine.Env{Clock: c.clock, Counters: engine.NewCounters(c.mode), Mode: c.mode}
}

// mapArena maps memory that lasts as long as c. Dense memory is touched all
// over, so huge pages cost it nothing and spare most lookups two TLB misses.
func (c *core) mapArena(size int64, o arena.Options, dense bool) (*arena.Arena, error) {
	const hugeFromBytes = 4 << 20
	if size <= 0 || size >= math.MaxInt {
		return nil, errors.New("cache: the size is beyond the address space")
	}
	if o.HugePages == arena.HugeAuto {
		o.HugePages = arena.HugeNever
		if dense && size >= hugeFromBytes {
			o.HugePages = arena.HugeAlways
		}
	}
	a, err := arena.New(int(size), o)
	if err != nil {
		return nil, fmt.Errorf("cache: %w", err)
	}
	c.arenas = append(c.arenas, a)
	return a, nil
}

// open ends construction. If err is set it unmaps everything and returns err.
func (c *core) open(err error) error {
	if err != nil {
		unmap(c.arenas)
		return err
	}
	c.gate.Init(c.mode)
	runtime.AddCleanup(c, unmap, c.arenas)
	return nil
}

func unmap(arenas []*arena.Arena) {
	for _, a := range arenas {
		a.Close() // nobody is left to tell of a failure
	}
}

// close waits for the writers and gives the pages back. They stay readable, so
// readers need not announce themselves: they check the flag when they are done.
func (c *core) close() error {
	c.announce()
	if !c.gate.Close() {
		return ErrClosed
	}
	var err error
	for _, a := range c.arenas {
		err = errors.Join(err, a.Release(0, a.Size()))
	}
	runtime.KeepAlive(c)
	return err
}

// closed reports whether c is closed or zero.
func (c *core) closed() bool { return c.counters == nil || c.gate.Closed() }

// enter admits a writer, which must leave before it runs any user code.
func (c *core) enter() (gate.Pass, bool) {
	c.announce()
	return c.gate.Enter()
}

func (c *core) leave(p gate.Pass) {
	c.observe()
	c.gate.Leave(p)
}

// announce and observe show the race detector that a write happens before the
// reads that see it, or else that a single owner must not overlap with anyone.
func (c *core) announce() {
	if c.mode.IsOwned() {
		c.token.Own()
	} else {
		c.token.Release()
	}
}

func (c *core) observe() {
	if c.mode.IsOwned() {
		c.token.Own()
	} else {
		c.token.Acquire()
	}
}

// An access says whether a read is the user's request for a value, which the
// statistics and the policy count, or only a look.
type access bool

const (
	request access = true
	look    access = false
)

// finishRead is every reader's last step. It turns a hit into a miss if Close
// has begun, since the bytes may have been zeroed.
func (c *core) finishRead(hit bool, a access) bool {
	c.observe()
	if c.gate.Closed() {
		return false
	}
	if a == request {
		counter := countMisses
		if hit {
			counter = countHits
		}
		c.counters.Add(counter, 1)
	}
	runtime.KeepAlive(c)
	return hit
}

// afterLap returns an entry's hits once the hand has passed it, and whether they
// were enough for it to stay.
func (c *core) afterLap(hits uint8) (left uint8, spared bool) {
	if c.policy == Popular {
		return 0, hits >= c.maxHits
	}
	return hits - 1, hits > 0
}

// vacate finishes a removal from a slot that is now empty. held is the bucket
// whose flag the caller has, if any. If another has b's flag, the cell is left
// for a later Prune.
func (c *core) vacate(b, held *index.Bucket, r index.Ref, order uint32) {
	switch {
	case !r.InList:
	case b == held:
		c.index.Prune(b, order)
	case b.TryLock(c.mode):
		c.index.Prune(b, order)
		b.Unlock(c.mode)
	}
}

type (
	deadline = expiry.Deadline
	stamp    = engine.Stamp
	terms    = engine.Terms
)

const (
	never       = expiry.Never
	always      = engine.Always
	ifUnchanged = engine.Unchanged
	ifExpired   = engine.NotLive
)

var ifAbsent = engine.IfAbsent

// errBusy makes a writer let go of what it holds, and start again.
var errBusy = errors.New("cache: busy")

// unreported is the Cause for a replacement that OnRemove does not hear of.
const unreported Cause = 0
