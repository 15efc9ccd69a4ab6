package cache

import (
	"slices"
	"sync"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/log"
)

// A loan is one value for its Readers: chunks that are pinned in the cache, bytes that
// were copied to the Go heap, or both.
type loan struct {
	opened sync.Once
	parts  [][]byte // nil if the value had gone
	ends   []int64  // of the parts, in the value
	pin    log.Pin

	list    *loans // nil for a small value, which has one Reader
	version uint64
	readers int // under the list's mutex
}

// loans are those of a Cache's large values, so that a thousand slow clients of one value
// cost one copy. A version is random, and stays the same through a Resize.
type loans struct {
	mu        sync.Mutex
	byVersion map[uint64]*loan
}

// take counts a request, and returns a loan of the key's value or nil.
func (ls *loans) take(l *log.Log, key string) (taken *loan) {
	var v log.Value
	l.Read(nil, key, log.Nothing, engine.Request, &v)
	if v.Left <= 0 {
		return nil
	}
	var n *loan
	if v.Unique() {
		n = ls.join(v.Version)
	} else {
		n = new(loan)
	}
	defer func() { // also if the clock panics
		if taken == nil {
			n.release()
		}
	}()
	// If the key has changed by now, it has done so during the call of each who saw the version.
	n.opened.Do(func() {
		n.parts, n.pin = l.Open(key, v.Size)
		for _, part := range n.parts {
			n.ends = append(n.ends, n.size()+int64(len(part)))
		}
	})
	if n.parts == nil {
		return nil
	}
	return n
}

func (ls *loans) join(version uint64) *loan {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	n := ls.byVersion[version]
	if n == nil {
		n = &loan{list: ls, version: version}
		if ls.byVersion == nil {
			ls.byVersion = map[uint64]*loan{}
		}
		ls.byVersion[version] = n
	}
	n.readers++
	return n
}

// leave reports whether the loan has lost its last Reader.
func (ls *loans) leave(n *loan) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	n.readers--
	if n.readers == 0 {
		delete(ls.byVersion, n.version)
	}
	return n.readers == 0
}

// needsRelease reports whether the collector alone would leave something behind.
func (n *loan) needsRelease() bool { return n.list != nil || n.pin != log.Pin{} }

// release is called once for each take.
func (n *loan) release() {
	if n.list == nil || n.list.leave(n) {
		n.pin.Release()
	}
}

func (n *loan) size() int64 {
	if len(n.ends) == 0 {
		return 0
	}
	return n.ends[len(n.ends)-1]
}

// from returns the rest of the part that has the byte at an offset below the size.
func (n *loan) from(offset int64) []byte {
	i, _ := slices.BinarySearch(n.ends, offset+1)
	return n.parts[i][int64(len(n.parts[i]))-(n.ends[i]-offset):]
}
