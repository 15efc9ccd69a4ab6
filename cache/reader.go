package cache

import (
	"fmt"
	"io"
	"io/fs"
	"runtime"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
)

// A Reader reads one whole value, whatever happens to its key meanwhile. After its
// own Close its methods return fs.ErrClosed, and after the cache's, ErrClosed.
//
// ReadAt and Close may overlap any call. The others share a position, and must not
// overlap each other.
type Reader struct {
	cache    *Cache
	size     int64
	position int64

	// uses counts the calls that are reading the loan, and the Reader itself until it
	// is closed. The loan goes with the last.
	uses    atomics.Int64
	closed  atomics.Bool
	loan    *loan
	cleanup runtime.Cleanup
}

// NewReader returns a Reader of the key's value, and counts as a Get does. The caller
// should close it; one that is dropped is closed when it is collected.
//
// A large value, as [Cache.SetFrom] means it, stays in the cache's memory, which cannot be
// reused meanwhile. Readers may hold back an eighth of MaxBytes in that way. Beyond
// that, and always with SingleOwner, the value is copied to the Go heap, so slow clients
// never stall a write. Either way, the Readers of one value of 8 KiB or more share it.
// For such a value, NewReader can wait as Set does, or for another's copy of it.
func (c *Cache) NewReader(key string) (*Reader, bool) {
	n := c.loans.take(c.log.Load(), key)
	if n == nil {
		return nil, false
	}
	r := &Reader{cache: c, size: n.size(), loan: n}
	r.uses.Store(1)
	if n.needsRelease() {
		r.cleanup = runtime.AddCleanup(r, (*loan).release, n)
	}
	return r, true
}

// Size returns the length of the value.
func (r *Reader) Size() int64 { return r.size }

func (r *Reader) check() error {
	switch {
	case r.cache == nil || r.closed.Load():
		return fmt.Errorf("cache: reader: %w", fs.ErrClosed)
	case r.cache.log.Closed():
		return ErrClosed
	}
	return nil
}

// begin keeps the loan until end.
func (r *Reader) begin() error {
	for {
		n := r.uses.Load()
		if err := r.check(); err != nil {
			return err
		}
		if r.uses.CompareAndSwap(n, n+1) { //guard:read-begins
			return nil
		}
	}
}

func (r *Reader) end() {
	if r.uses.Add(-1) == 0 {
		r.cleanup.Stop()
		r.loan.release()
		r.loan = nil // or a closed Reader would keep its copy, or its engine mapped
	}
	runtime.KeepAlive(r)
}

// ReadAt implements io.ReaderAt.
func (r *Reader) ReadAt(b []byte, offset int64) (n int, err error) {
	if err := r.begin(); err != nil {
		return 0, err
	}
	defer r.end() //guard:read-ends
	if offset < 0 {
		return 0, fmt.Errorf("cache: reader: the offset is %d, below zero", offset)
	}
	for n < len(b) {
		if offset >= r.Size()-int64(n) {
			return n, io.EOF
		}
		n += copy(b[n:], r.loan.from(offset+int64(n)))
	}
	return n, nil
}

// Read implements io.Reader.
func (r *Reader) Read(b []byte) (int, error) {
	n, err := r.ReadAt(b, r.position)
	r.position += int64(n)
	if n > 0 {
		return n, nil
	}
	return 0, err
}

// Seek implements io.Seeker.
func (r *Reader) Seek(offset int64, whence int) (int64, error) {
	if err := r.check(); err != nil {
		return 0, err
	}
	switch whence {
	case io.SeekStart:
	case io.SeekCurrent:
		offset += r.position
	case io.SeekEnd:
		offset += r.Size()
	default:
		return 0, fmt.Errorf("cache: reader: unknown whence %d", whence)
	}
	if offset < 0 {
		return 0, fmt.Errorf("cache: reader: the position is %d, below zero", offset)
	}
	r.position = offset
	return offset, nil
}

// WriteTo implements io.WriterTo. It hands w a large value in the cache's own memory,
// which stays as it is until that Write returns, even through a Close or a Reset. As
// io.Writer requires, w must neither change the bytes nor keep them.
func (r *Reader) WriteTo(w io.Writer) (written int64, err error) {
	if err := r.begin(); err != nil {
		return 0, err
	}
	defer r.end() //guard:write-to-ends
	for err == nil && r.position < r.Size() {
		if err := r.check(); err != nil {
			return written, err
		}
		part := r.loan.from(r.position)
		var n int
		n, err = w.Write(part)
		if err == nil && n < len(part) {
			err = io.ErrShortWrite
		}
		r.position, written = r.position+int64(n), written+int64(n)
	}
	return written, err
}

// Close lets the cache reuse the value's memory. It succeeds after the cache's Close
// too, and fails only the second time.
func (r *Reader) Close() error {
	if r.cache == nil || r.closed.Swap(true) {
		return r.check()
	}
	r.end()
	return nil
}
