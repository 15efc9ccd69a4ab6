package arena

import (
	"errors"
	"fmt"
	"math"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/invariants"
	"github.com/offheap/offheap/internal/layout"
	"github.com/offheap/offheap/platform"
)

var (
	// ErrFull reports an allocation that does not fit in what is left.
	ErrFull = errors.New("arena: full")

	// ErrClosed reports the use of an arena after Close.
	ErrClosed = errors.New("arena: closed")

	// ErrPointers reports a type that holds pointers, including strings, slices,
	// maps and interfaces. The error that wraps it names the field and a remedy.
	ErrPointers = layout.ErrPointers
)

// HugePages says whether to ask the OS for huge pages. It is only advice.
type HugePages = platform.HugePages

const (
	// HugeAuto lets caches and rings ask for huge pages on their large, dense
	// regions, in a file only on a tmpfs. A bare arena leaves it to the system's own setting.
	HugeAuto = platform.HugeAuto
	// HugeAlways asks for huge pages.
	HugeAlways = platform.HugeAlways
	// HugeNever asks for none, even where they are the system's default.
	HugeNever = platform.HugeNever
)

// Options say how memory is mapped. The zero value maps it on demand.
type Options struct {
	_ [0]func()

	// System provides the memory. Nil means platform.Default().
	System platform.System

	HugePages HugePages

	// Prefault makes every page resident at once, so that no later access waits
	// for a first page fault.
	Prefault bool

	// Lock makes every page resident and keeps it out of swap. New fails if the
	// process may not lock that much (ulimit -l).
	Lock bool
}

// An Offset is a position in an arena, in bytes from its start. Unlike a
// pointer, it can be stored in the arena.
type Offset uint64

// An Arena is one mapping and a cursor that moves through it. The zero Arena
// behaves as a closed one.
type Arena struct {
	mem  []byte
	page int

	// dirty is the furthest that the cursor came before a Reset. Memory beyond
	// it is still zero, and allocation leaves it untouched.
	dirty int

	// cursor is the first free offset, or closedCursor.
	//
	//	n -> m > n         allocation  CAS    the winner owns the bytes up to m
	//	n -> 0             Reset       Store
	//	n -> closedCursor  Close       Store  final
	cursor atomics.Uint64

	mu       atomics.Mutex // held by Release, Reset and Close
	source   source
	shared   bool    // the bytes are a file's, and are never cleared
	locked   bool    // by Options.Lock
	released pageSet // since the last Reset
	unlocked pageSet // ever released, in a locked arena
	account  *account
}

// closedCursor is beyond any arena, and small enough that rounding it up to an
// alignment cannot overflow.
const closedCursor = 1 << 63

// A source provides an arena's memory. It is a platform.System or a platform.File.
type source interface {
	Map(size int, o platform.MapOptions) ([]byte, error)
	Release(b []byte) error
	Unmap(b []byte) error
}

// New maps an arena of size bytes, rounded up to whole pages. Only Close unmaps
// it: the garbage collector cannot tell when views of it are no longer in use.
//
// Closed caches, rings, pools and queues keep their addresses until they are
// collected. If they have piled up, or the mapping fails, New runs a collection.
func New(size int, o Options) (*Arena, error) {
	system := o.System
	if system == nil {
		system = platform.Default()
	}
	page := system.PageSize()
	if size > math.MaxInt-page {
		return nil, fmt.Errorf("arena: size %d is beyond the address space", size)
	}
	if size > 0 {
		size = (size + page - 1) &^ (page - 1)
	}
	return mapArena(system, page, size, o)
}

func mapArena(source source, page, size int, o Options) (*Arena, error) {
	if size <= 0 {
		return nil, fmt.Errorf("arena: size %d is not positive", size)
	}
	mem, err := mapMakingRoom(source, size, platform.MapOptions{HugePages: o.HugePages, Prefault: o.Prefault, Lock: o.Lock})
	if err != nil {
		return nil, fmt.Errorf("arena: %w", err)
	}
	return &Arena{mem: mem, page: page, source: source, locked: o.Lock, account: ledger.open(source, mem)}, nil
}

// Alloc reserves size zeroed bytes at a multiple of align, which is a power of
// two no larger than a page. A size of zero only aligns the cursor. If the bytes
// do not fit, Alloc returns [ErrFull] and reserves nothing.
//
// It is lock-free, and takes effect when it moves the cursor.
func (a *Arena) Alloc(size, align int) (Offset, error) {
	switch {
	case a.closed():
		return 0, ErrClosed
	case size < 0:
		return 0, fmt.Errorf("arena: size %d is negative", size)
	case align <= 0 || align > a.page || align&(align-1) != 0:
		return 0, fmt.Errorf("arena: alignment %d is not a power of two from 1 to %d", align, a.page)
	}
	off, err := a.reserve(size, align)
	if err != nil {
		return 0, err
	}
	a.zero(off, size)
	return Offset(off), nil
}

// reserve moves the cursor past size bytes and returns their offset. The caller
// has checked both arguments.
func (a *Arena) reserve(size, align int) (int, error) {
	limit, mask := uint64(len(a.mem)), uint64(align-1)
	for {
		cursor := a.cursor.Load()
		off := (cursor + mask) &^ mask
		if off >= limit || uint64(size) > limit-off {
			if a.closed() {
				return 0, ErrClosed
			}
			if size > 0 {
				return 0, ErrFull
			}
		}
		if a.cursor.CompareAndSwap(cursor, off+uint64(size)) { //guard:arena-cursor
			return int(off), nil
		}
	}
}

// zero clears the part of a new allocation that was used before a Reset.
func (a *Arena) zero(off, size int) {
	if off < a.dirty {
		clear(a.mem[off:min(off+size, a.dirty)])
	}
}

func (a *Arena) closed() bool { return a.mem == nil || a.cursor.Load() == closedCursor }

// within reports whether n bytes at off end at or before limit.
func within(off Offset, n, limit int) bool {
	return n >= 0 && off <= Offset(limit) && n <= limit-int(off)
}

// Bytes returns a view of n allocated bytes at off. It returns nil if they are
// not all below [Arena.Used], or after Close.
//
// The view must not be used after Reset or Close.
func (a *Arena) Bytes(off Offset, n int) []byte {
	if used := a.cursor.Load(); used == closedCursor || !within(off, n, int(used)) {
		return nil
	}
	return a.mem[off:][:n:n]
}

// Size returns the length of the mapping in bytes, released pages included, or
// 0 after Close.
func (a *Arena) Size() int {
	if a.closed() {
		return 0
	}
	return len(a.mem)
}

// Used returns the bytes allocated since New or Reset, padding included, or 0
// after Close.
func (a *Arena) Used() int {
	if cursor := a.cursor.Load(); cursor != closedCursor {
		return int(cursor)
	}
	return 0
}

// Release gives the whole pages among the n bytes at off back to the OS, even if
// they are locked. They stay readable and writable, with undefined contents, and
// do not count in [Mapped] or the profile until the next Reset. The record of
// them takes a bit of Go heap for each page of the arena.
func (a *Arena) Release(off Offset, n int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed() {
		return ErrClosed
	}
	if !within(off, n, len(a.mem)) {
		return fmt.Errorf("arena: release %d bytes at offset %d: outside the arena's %d bytes", n, off, len(a.mem))
	}
	first, end := (int(off)+a.page-1)/a.page, (int(off)+n)/a.page
	if first >= end {
		return nil
	}
	for first < end {
		// Windows unlocks nothing in a range that is partly unlocked already.
		next := a.unlocked.runEnd(first, end)
		if err := a.source.Release(a.mem[first*a.page : next*a.page]); err != nil {
			return fmt.Errorf("arena: %w", err)
		}
		if a.locked {
			a.unlocked.add(first, next)
		}
		a.released.add(first, next)
		ledger.set(a.account, len(a.mem)-a.released.count*a.page)
		first = next
	}
	return nil
}

// Reset frees every allocation at once and keeps the pages for the next ones.
// It must not run at the same time as an allocation, and no earlier view may be
// used afterwards. After Close it does nothing.
//
// Under -tags invariants or -race it fills the freed bytes with 0xDB, so that a
// stale view reads nonsense.
func (a *Arena) Reset() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed() {
		return
	}
	if used := a.Used(); !a.shared {
		invariants.Poison(a.mem[:used])
		a.dirty = max(a.dirty, used)
	}
	a.cursor.Store(0)
	if a.released.count > 0 {
		a.released = pageSet{}
		ledger.set(a.account, len(a.mem))
	}
}

// Close unmaps the arena. It must not run at the same time as an allocation.
// Afterwards the arena's methods are safe to call, but touching an earlier view
// crashes the process or reads another mapping. A second Close returns
// [ErrClosed].
func (a *Arena) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed() {
		return ErrClosed
	}
	a.cursor.Store(closedCursor)
	defer ledger.close(a.account)
	if err := a.source.Unmap(a.mem); err != nil {
		return fmt.Errorf("arena: %w", err)
	}
	return nil
}
