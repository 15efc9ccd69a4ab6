package platform

import (
	"errors"
	"fmt"
	"math"
	"os"
	"time"
)

// A System provides memory and semaphores. Its methods are safe for concurrent
// use. The interface will not gain methods.
type System interface {
	// PageSize returns the size of a page in bytes, a power of two.
	PageSize() int

	// Map returns size bytes of zeroed, page-aligned memory. The size is a
	// positive multiple of PageSize. After an error nothing stays mapped.
	Map(size int, o MapOptions) ([]byte, error)

	// Release gives back the RAM behind b, which is whole pages of one
	// mapping, and unlocks them. They stay readable and writable, with
	// undefined contents. Windows unlocks them only if all are locked.
	Release(b []byte) error

	// Unmap removes a whole mapping, given the slice that Map returned.
	Unmap(b []byte) error

	// NewSemaphore returns a semaphore with a count of zero.
	NewSemaphore() (Semaphore, error)
}

// A Semaphore counts permits. Its methods are safe for concurrent use, and a
// Release happens before the Acquire that takes its permit. The interface will
// not gain methods.
type Semaphore interface {
	// Acquire takes a permit, waiting up to timeout for one. A timeout of zero
	// or less only polls, and math.MaxInt64 waits forever. It reports false if
	// the time ran out or the semaphore is closed.
	Acquire(timeout time.Duration) bool

	// Release adds n permits. It adds none and returns an error if n is
	// negative, if the count would pass math.MaxInt32, or after Close.
	Release(n int) error

	// Close wakes all waiters and frees the semaphore. A second Close returns
	// ErrClosed.
	Close() error
}

// ErrClosed reports the use of a closed [Semaphore].
var ErrClosed = errors.New("platform: semaphore is closed")

// HugePages says whether a mapping should use huge pages, which make random
// access to a large region faster and make a sparse one take more RAM. It is
// advice: only Linux acts on it, and only if transparent huge pages are enabled.
type HugePages uint8

const (
	HugeAuto   HugePages = iota // leave it to the system's own setting
	HugeAlways                  // ask for huge pages
	HugeNever                   // ask for none, even where they are the default
)

// MapOptions adjust a mapping. The zero value maps ordinary memory on demand.
type MapOptions struct {
	_ [0]func()

	HugePages HugePages

	// Prefault makes every page resident before Map returns, so that no later
	// access waits for a first page fault.
	Prefault bool

	// Lock makes every page resident and keeps it out of swap. Map fails if the
	// process may not lock that much (ulimit -l).
	Lock bool
}

func (o MapOptions) check() error {
	if o.HugePages > HugeNever {
		return fmt.Errorf("platform: unknown HugePages value %d", o.HugePages)
	}
	return nil
}

// Default returns the operating system, which is also a [SharingSystem].
func Default() System { return native{} }

// native checks arguments and names errors. The mechanics are in the
// functions named sys..., which each OS has its own of.
type native struct{}

func (native) PageSize() int { return os.Getpagesize() }

func (s native) Map(size int, o MapOptions) ([]byte, error) {
	page := s.PageSize()
	if size <= 0 || size%page != 0 {
		return nil, fmt.Errorf("platform: map %d bytes: not a positive multiple of the page size, %d", size, page)
	}
	if err := o.check(); err != nil {
		return nil, err
	}
	b, err := sysMap(size, o)
	if err != nil {
		return nil, fmt.Errorf("platform: map %d bytes: %w", size, err)
	}
	if o.Lock {
		if err := lockInRAM(b); err != nil {
			return nil, errors.Join(err, s.Unmap(b))
		}
	}
	if o.Prefault {
		for i := 0; i < size; i += page {
			b[i] = 0
		}
	}
	return b, nil
}

func lockInRAM(b []byte) error {
	if err := sysLock(b); err != nil {
		return fmt.Errorf("platform: lock %d bytes in RAM: %w", len(b), err)
	}
	return nil
}

func (native) Release(b []byte) error { return onPages("release", sysRelease, b) }
func (native) Unmap(b []byte) error   { return onPages("unmap", sysUnmap, b) }

// onPages calls f on b. It refuses partial pages, which the OS would round
// outward over someone else's bytes.
func onPages(verb string, f func([]byte) error, b []byte) error {
	if page := os.Getpagesize(); len(b) == 0 || len(b)%page != 0 || address(b)%uintptr(page) != 0 {
		return fmt.Errorf("platform: %s %d bytes: not whole pages", verb, len(b))
	}
	if err := f(b); err != nil {
		return fmt.Errorf("platform: %s %d bytes: %w", verb, len(b), err)
	}
	return nil
}

func (native) NewSemaphore() (Semaphore, error) { return sysSemaphore() }

// maxPermits is the most that a semaphore can count.
const maxPermits = math.MaxInt32

// checkPermits returns an error unless n more permits fit on top of count.
func checkPermits(count, n int) error {
	if n < 0 || n > maxPermits-count {
		return fmt.Errorf("platform: release %d permits: the count must stay between 0 and %d", n, maxPermits)
	}
	return nil
}

// Resident returns how many bytes of b, which is whole pages, are in RAM. It does
// not touch them. Linux also counts a page that has only been read, and a file's
// page that only other processes use. On macOS it returns errors.ErrUnsupported,
// whatever b is.
func Resident(b []byte) (int, error) { return sysResident(b) }

// Populate makes the pages of b, which is writable, resident. It changes no byte, so others may be
// using them. It needs Linux 5.14, and returns an error elsewhere.
func Populate(b []byte) error { return sysPopulate(b) }
