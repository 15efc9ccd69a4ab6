//go:build sched

package cache

import (
	"bytes"
	"iter"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/keyhash"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/sched"
)

// A tiny describes a Table or a Cache far smaller than New allows.
type tiny struct {
	entries  int // makes it a Table of that capacity
	noEvict  bool
	layout   entryLayout
	slots    int // of each of a Table's buckets; 0 means all
	credits  int // that each of a Table's seats borrows at a time
	segments int // makes it a Cache with room for so many of tinySegmentBytes
	cells    int // of a Cache; 0 means enough
	pages    int // makes its index one that is resized, which starts with so many buckets

	policy   Policy
	lanes    int // 0 means 1
	keys     spread
	nearWrap bool // generations and versions start just short of wrapping
	scribble bool // released pages are not zeroed, but filled
	skipped  int  // bytes at their start that stay as they are
	silent   bool // there is no OnRemove
}

const tinySegmentBytes = 512

// A spread says how keys are hashed.
type spread uint8

const (
	ownHashes  spread = iota
	oneHash           // so the eighth key goes to a list
	twoBuckets        // even keys have one hash and odd keys another
)

// prefixes are first bytes that PrefixHash sends to the first and last buckets.
var prefixes = func() (p [2]byte) {
	h := keyhash.New(true)
	for b := range byte(255) {
		if top := h.Hash([]byte{b}) >> 60; top == 0 || top == 15 {
			p[top/15] = b
		}
	}
	return p
}()

// name returns the bytes of a key.
func (s spread) name(key int) (b [25]byte) {
	if b[24] = byte(key); s == twoBuckets {
		b[0] = prefixes[key%2]
	}
	return b
}

// An item stands for a value. Each write has an id of its own, from 1.
type item struct{ id, size int }

// A subject is a Table or a Cache of items. It stores each as bytes that vouch
// for it and for its key, and panics if it reads any others. A miss is id 0.
type subject interface {
	getTTL(key int) (id int, ttl time.Duration)
	getBatch(keys []int) (ids []int)
	getOrLoad(key int, load func() item) (id int, err error)
	setTTL(key int, v item, ttl time.Duration) error
	setIfAbsent(key int, v item, ttl time.Duration) (bool, error)
	swap(key int, v item, ttl time.Duration, a Action) (old int, err error)
	touch(key int, ttl time.Duration) bool
	delete(key int) bool
	all() iter.Seq2[int, int]

	DeleteExpired() int
	Clear()
	Stats() Stats
	Audit() error
	Close() error
}

// A resizable is a subject with the calls that replace its engine, and their like.
type resizable interface {
	resize(entriesOrSegments int) error
	Reset() error
	has(key int) bool
	getAndTouch(key int, ttl time.Duration) (id int)
	purge(key int) // DeletePrefix or DeleteFunc
}

// crumbling is memory whose release spoils it a piece at a time, from the end or
// from the start. So a reader can find an entry's bytes gone while its slot remains.
// Released pages may hold anything: these hold zeros, or a pattern.
type crumbling struct {
	sched.System
	scribble bool
	skipped  int
}

func (c crumbling) Release(b []byte) error {
	const pieceBytes = 1024
	for i := 0; i < len(b); i += pieceBytes {
		atomics.Yield()
		if c.scribble {
			copy(b[i+c.skipped:], bytes.Repeat([]byte{0xDB}, pieceBytes))
		} else {
			clear(b[len(b)-i-pieceBytes : len(b)-i])
		}
	}
	return nil
}

func (y tiny) open(clock func() time.Duration, removed func(id int, cause Cause)) subject {
	s := settings{policy: y.policy, clock: clock, memory: arena.Options{System: crumbling{scribble: y.scribble, skipped: y.skipped}}}
	if y.keys != ownHashes {
		s.hash = PrefixHash
	}
	if y.entries > 0 {
		return y.openTable(s, removed)
	}
	return y.openCache(s, removed)
}

func orPanic[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
