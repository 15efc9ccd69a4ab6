package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/load"
	"github.com/offheap/offheap/cache/internal/log"
	"github.com/offheap/offheap/cache/internal/logfile"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/platform"
)

// A Cache maps strings to bytes within one byte budget. It keeps no argument, and
// lends its memory only through a [Reader]. Its methods are safe for concurrent use,
// unless SingleOwner is set. The zero Cache behaves as a closed one.
type Cache struct {
	log       engine.Current[log.Log, *log.Log]
	loads     *load.Group[string, []byte]
	clock     expiry.Clock
	budget    record.Budget // as it was in New
	loans     loans
	discarded bool
	file      logfile.Settings // zero for a private cache
}

// New returns an empty cache. It maps the whole budget at once, and pages become
// resident as they are used.
func New(o Options) (*Cache, error) {
	s := o.settings()
	if err := s.check(); err != nil {
		return nil, err
	}
	b := record.Budget{
		MaxBytes: o.MaxBytes, PageBytes: max(1, int64(o.system().PageSize())),
		EntryBytes: o.EntryBytes, Writers: max(2, runtime.GOMAXPROCS(0)), PrefixHash: o.Hash == PrefixHash,
	}
	if o.SingleOwner {
		b.Writers = 1
	}
	plan, err := record.NewPlan(b)
	if err != nil {
		return nil, err
	}
	return newCache(o, b, plan)
}

func newCache(o Options, b record.Budget, plan record.Plan) (*Cache, error) {
	config := o.config()
	config.Loads = load.NewGroup[string, []byte](&config.Env, o.settings().loads, nil)
	l, err := log.New(config, plan)
	if err != nil {
		return nil, err
	}
	c := &Cache{loads: config.Loads, clock: config.Clock, budget: b}
	c.log.Store(l)
	return c, nil
}

func (o *Options) system() platform.System {
	if o.Memory.System == nil {
		return platform.Default()
	}
	return o.Memory.System
}

// config returns what a Cache's engines share, but for its loads.
func (o *Options) config() log.Config {
	c := log.Config{Env: o.settings().env()}
	if onRemove := o.OnRemove; onRemove != nil {
		c.OnRemove = func(key string, value []byte, cause engine.Cause) { onRemove(key, value, Cause(cause)) }
	}
	return c
}

// MaxEntryBytes returns the limit on a key plus its value, an eighth of MaxBytes.
// A key also has a limit of its own, 65,535 bytes.
func (c *Cache) MaxEntryBytes() int {
	limit := 0
	for l := c.log.Load(); l != nil; l = l.Successor() { // during a Resize, writes obey the new one
		limit = l.MaxEntryBytes()
	}
	return limit
}

// Get appends the key's value to dst, if it has one that has not expired. A miss
// returns dst, though its spare capacity may have been written to.
//
// Get is lock-free. If a large value is replaced, and its memory reused, during
// each of eight attempts to copy it, Get reports a miss.
func (c *Cache) Get(dst []byte, key string) ([]byte, bool) {
	dst, ttl := log.Get(&c.log.Pointer, dst, key, engine.Request)
	return dst, ttl > 0
}

// Peek is like Get, but neither the policy nor the statistics count it.
func (c *Cache) Peek(dst []byte, key string) ([]byte, bool) {
	dst, ttl := log.Get(&c.log.Pointer, dst, key, engine.Look)
	return dst, ttl > 0
}

// Has reports whether Peek would hit, and copies nothing.
func (c *Cache) Has(key string) bool {
	var v log.Value
	c.log.Load().Read(nil, key, log.Nothing, engine.Look, &v)
	return v.Left > 0
}

// GetTTL is like Get, and also returns the time that the value has left, which
// is positive, or Forever.
func (c *Cache) GetTTL(dst []byte, key string) ([]byte, time.Duration, bool) {
	dst, ttl := log.Get(&c.log.Pointer, dst, key, engine.Request)
	return dst, ttl, ttl > 0
}

// PeekTTL is to GetTTL as Peek is to Get.
func (c *Cache) PeekTTL(dst []byte, key string) ([]byte, time.Duration, bool) {
	dst, ttl := log.Get(&c.log.Pointer, dst, key, engine.Look)
	return dst, ttl, ttl > 0
}

// GetBatch is a Get of each key that overlaps their cache misses. It appends the
// values to dst and returns it. It sets values[i] to the bytes of keys[i], or to
// nil on a miss; an empty value is not nil. The batch is not one atomic read. It
// panics if values is shorter than keys.
func (c *Cache) GetBatch(dst []byte, keys []string, values [][]byte) []byte {
	if len(values) < len(keys) {
		panic("cache: GetBatch has more keys than places for results")
	}
	return log.GetBatch(&c.log.Pointer, dst, keys, values)
}

// ValueInfo describes the value that a range came from.
type ValueInfo struct {
	// Size is the length of the whole value.
	Size int
	// Version is equal in two ranges of one key if the value was not replaced
	// between them, and differs if it was replaced by other bytes (but for a
	// chance of 2^-64). It means nothing outside this Cache.
	Version uint64

	_ [0]func()
}

// GetRange is like Get for up to length bytes of the value, from offset on. The
// range is cut to the part that lies in the value, which may be none.
func (c *Cache) GetRange(dst []byte, key string, offset, length int) ([]byte, ValueInfo, bool) {
	var v log.Value
	dst = c.log.Load().Read(dst, key, log.Span{Offset: offset, Length: length, Versioned: true}, engine.Request, &v)
	return dst, ValueInfo{Size: v.Size, Version: v.Version}, v.Left > 0
}

// Set stores the value with no expiry, replacing any other and its TTL. Like all
// writes, it can wait for another: docs/guarantees.md says when.
//
// An entry or key over its limit returns ErrTooLarge and removes the key's old
// value, which would be stale.
func (c *Cache) Set(key string, value []byte) error { return c.log.Load().Set(key, value, Forever) }

// SetTTL is like Set for a value that expires after ttl. A ttl of zero or less
// returns ErrExpired and removes the key's old value.
func (c *Cache) SetTTL(key string, value []byte, ttl time.Duration) error {
	if ttl <= 0 {
		return c.refuse(key, errTTL(ttl))
	}
	return c.log.Load().Set(key, value, ttl)
}

// refuse removes the value that a write was meant to replace, and returns why.
func (c *Cache) refuse(key string, why error) error {
	return c.log.Load().Refuse(key, &engine.Precondition{}, why)
}

// SetIfAbsent is like SetTTL, but never disturbs a live value. It reports whether
// it stored this one.
func (c *Cache) SetIfAbsent(key string, value []byte, ttl time.Duration) (stored bool, err error) {
	if ttl <= 0 {
		return false, c.log.Load().Refuse(key, &engine.IfAbsent, errTTL(ttl))
	}
	return c.putIf(key, value, c.clock.After(ttl), &engine.IfAbsent)
}

// SetFrom is like SetTTL for a value that is the next size bytes of r. If r fails or
// ends early, SetFrom returns that error and the key keeps its old value, unless
// that was evicted to make room.
//
// If the key is written or deleted during the call, that wins, as it does over a
// Refresh: SetFrom reads the value, stores nothing and returns nil.
//
// A small value waits on the Go heap until it is whole, and for no other call. A large
// one, such as 256 KiB in a cache of 1 GiB, is read straight into the cache. Those can
// reserve about a fifth of MaxBytes between them, and further ones sleep and are served
// in turn. If all of them stall for a quarter of a second, the next that has bytes to
// give goes ahead on the heap.
func (c *Cache) SetFrom(key string, r io.Reader, size int, ttl time.Duration) error {
	return c.SetFromContext(context.Background(), key, r, size, ttl)
}

// SetFromContext is like SetFrom, but if ctx ends before the call's turn has come, it
// returns ctx's error and changes nothing. It does not interrupt a Read.
func (c *Cache) SetFromContext(ctx context.Context, key string, r io.Reader, size int, ttl time.Duration) error {
	switch {
	case size < 0:
		return fmt.Errorf("cache: the value's size is %d, below zero", size)
	case ctx.Err() != nil:
		return ctx.Err()
	case ttl <= 0:
		return c.refuse(key, errTTL(ttl))
	}
	return c.upload(ctx, key, r, size, ttl)
}

// Update changes one key atomically. It calls f with a copy of the value, or with
// found false, and does what f returns if the value is still the same. If not,
// it calls f again. So f must have no lasting effects, though it may use the
// cache. It may change old only in order to return it with Store.
//
// An entry keeps its deadline; ttl is for one that Update creates, and for Renew.
// The result is dst with the key's value after the update appended. A value that is
// refused, as by SetTTL, removes the key.
func (c *Cache) Update(dst []byte, key string, ttl time.Duration, f func(old []byte, found bool) ([]byte, Action)) ([]byte, error) {
	buf := dst
	value, err := update(&c.clock, updater[[]byte]{
		closed: c.log.Closed,
		read: func() (_ []byte, seen engine.Revision) {
			buf, seen, _ = c.lookAt(buf[:len(dst)], key)
			return buf[len(dst):], seen
		},
		put: func(value []byte, due expiry.Deadline, when engine.Precondition) (bool, error) {
			stored, err := c.log.Load().Put(key, value, due, &when)
			if err != nil { // whatever has become of the entry since f saw it
				err = c.refuse(key, err)
			}
			return stored, err
		},
		remove: func(when engine.Precondition) (bool, error) {
			allowed, _, err := c.log.Load().Delete(key, &when)
			return allowed, err
		},
	}, ttl, f)
	return append(buf[:len(dst)], value...), err
}

// Touch makes a live entry expire after ttl, or never for Forever, and reports
// whether there was one. With a ttl of zero or less, it is Delete. Only an entry's
// first TTL needs room, and so may evict. A new deadline is no new value: it keeps out
// no load, and makes no Update start again.
//
// If the old deadline passes during the call, a read may miss the entry before
// Touch renews it.
func (c *Cache) Touch(key string, ttl time.Duration) bool {
	if ttl <= 0 {
		return c.Delete(key)
	}
	touched, _ := c.log.Load().Touch(key, c.clock.After(ttl), nil)
	return touched
}

// GetAndTouch is Get and Touch in one atomic step, for sliding expiry: the value
// that it returns is the one whose TTL it has set. It can wait as Set does. A ttl
// of zero or less deletes the key.
func (c *Cache) GetAndTouch(dst []byte, key string, ttl time.Duration) ([]byte, bool) {
	for access := engine.Request; ; access = engine.Look {
		var v log.Value
		longer := c.log.Load().Read(dst, key, log.WholeVersioned, access, &v)
		if v.Left <= 0 && ttl > 0 {
			return dst, false
		}
		var done bool
		var err error
		if seen := v.Revision(); ttl > 0 {
			done, err = c.log.Load().Touch(key, c.clock.After(ttl), &seen) //guard:touch-version
		} else { // which even after a miss keeps out loads, as Delete does
			done, _, err = c.log.Load().Delete(key, &engine.Precondition{If: engine.Unchanged, Seen: seen, Retries: true})
		}
		if done {
			return longer, v.Left > 0
		} else if err != nil {
			return dst, false
		}
	}
}

// Delete removes the key, and reports whether a Get would have hit.
func (c *Cache) Delete(key string) bool {
	_, cause, _ := c.log.Load().Delete(key, &engine.Precondition{})
	return cause == engine.Deleted
}

// Len returns the number of entries. It counts expired ones until they are
// reclaimed.
func (c *Cache) Len() int { return int(c.log.Load().Usage().Entries) }

// Resize changes MaxBytes while other calls go on. Growing loses nothing. If the
// entries do not all fit, those with the fewest hits are evicted, oldest first. The
// others keep their TTLs. MaxEntryBytes changes too, and entries that are over the new
// limit are evicted.
//
// Entries move one at a time, and the old pages are given back as they empty. So
// unless Prefault or Lock is set, RSS rises by little more than the new index, and
// has fallen when Resize returns. After an error in the size (ErrInvalid) or the
// mapping, nothing has changed. A shared cache returns errors.ErrUnsupported.
func (c *Cache) Resize(maxBytes int64) error {
	return c.log.Resize(func(l *log.Log) error {
		if l.Shared() {
			return fmt.Errorf("cache: a shared cache cannot be resized: %w", errors.ErrUnsupported)
		}
		b := c.budget
		b.MaxBytes = maxBytes
		return l.Seal(b)
	})
}

// Reset empties the cache in one step and gives its pages back to the OS, but for a few MiB
// that it keeps ready. It calls no OnRemove, and keeps out the loads under way. The statistics
// go on counting. If it cannot map the new memory, it changes nothing.
//
// A shared cache is emptied one entry at a time, as by Clear, and keeps its pages.
func (c *Cache) Reset() error {
	if l := c.log.Load(); l != nil && l.Shared() {
		l.Purge("", engine.None)
		if c.log.Closed() {
			return ErrClosed
		}
		return nil
	}
	return c.log.Reset(func(l *log.Log) (*log.Log, error) {
		fresh, err := l.Fresh()
		if err == nil {
			c.loads.OutdateAll() //guard:reset-loads
		}
		return fresh, err
	})
}

// Close waits for the writes in progress and gives the cache's memory back to
// the OS, without calling OnRemove. Other calls may overlap or follow it: reads
// miss, and writes, loads and a second Close return ErrClosed. What a Reader or a
// SetFrom is still using is given back when the last of them ends.
//
// The address space is freed when the Cache is collected. So is the memory of
// one that was never closed, but mapped memory does nothing to bring that about.
func (c *Cache) Close() error {
	defer c.loads.Close()
	return c.log.Close()
}

// keyHash, lookAt and putIf are what loads need of a Cache.
func (c *Cache) keyHash(key string) uint64 { return c.log.Load().Hash(key) }

// lookAt appends the key's live value to dst, or returns the zero Revision. It counts
// no hit.
func (c *Cache) lookAt(dst []byte, key string) ([]byte, engine.Revision, expiry.Deadline) {
	var v log.Value
	dst = c.log.Load().Read(dst, key, log.WholeVersioned, engine.Look, &v)
	if v.Left <= 0 {
		return dst, engine.Revision{}, expiry.Never
	}
	return dst, v.Revision(), v.Deadline
}

func (c *Cache) putIf(key string, value []byte, due expiry.Deadline, when *engine.Precondition) (stored bool, err error) {
	if stored, err = c.log.Load().Put(key, value, due, when); err != nil {
		err = c.log.Load().Refuse(key, when, err)
	}
	return stored, err
}

func (c *Cache) removeIf(key string, when *engine.Precondition) error {
	_, _, err := c.log.Load().Delete(key, when)
	return err
}
