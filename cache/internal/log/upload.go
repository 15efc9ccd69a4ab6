package log

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/internal/atomics"
)

// buffers hold the part of a payload that will lie in the log, which is under a
// segment, until a lane can take it all at once.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func borrow(n int) *[]byte {
	b := buffers.Get().(*[]byte)
	*b = slices.Grow((*b)[:0], n)[:n]
	return b
}

// Upload reads the next size bytes of r, asks for their deadline, and stores them if the
// terms then allow it. If those are IfNotLive, it does so as Restore, and waits for no
// other upload.
//
// A large value is read straight into a chain, within the uploads' quota. The rest wait on
// the Go heap: small ones, those that stalled uploads leave no room for, and those whose
// engine is replaced.
func (l *Log) Upload(ctx context.Context, key string, r io.Reader, size int, deadline func() expiry.Deadline, terms *engine.Terms) (stored bool, err error) {
	if l == nil {
		return false, engine.ErrClosed
	}
	var w writer
	defer l.finish(&w)
	c := change{key: key, hash: l.Hash(key), valueBytes: size, terms: terms, restoring: terms.If == engine.NotLive}
	wait := waitWhileEmpty
	if c.restoring || l.env.Mode.IsOwned() { // a single owner could only be waiting for itself
		wait = waitNever
	}
	for err = errSealed; err == errSealed; {
		for l.state.Load() != open {
			if l, err = l.follow(&w, key, c.hash); err != nil {
				return false, err
			}
		}
		if err = l.checkSize(key, size); err != nil {
			return false, err
		}
		if size < hashedBytes || l.plan.chunks(len(key)+size) == 0 {
			buffer := borrow(0)
			defer buffers.Put(buffer)
			return l.uploadToHeap(&w, c, inflow{r, nil}, buffer, deadline)
		}
		err = l.reserveQuota(ctx, &l.uploads, l.uploadBytes(&c), wait)
	}
	in := inflow{r, &l.uploads.received}
	if err == errNoQuota && wait != waitNever {
		// Those ahead have stalled, and so may this one. It joins the line again only once it
		// has received something, so any number of idle clients delay others only once.
		start := make([]byte, min(size, firstBytes))
		if err := (inflow{r, nil}).read(start); err != nil {
			return false, err
		}
		in.r = io.MultiReader(bytes.NewReader(start), r)
		err = l.reserveQuota(ctx, &l.uploads, l.uploadBytes(&c), waitInLine)
	}
	var received []byte
	if err == nil {
		stored, received, err = l.uploadToChain(&w, c, in, deadline)
	}
	if err != errNoQuota && err != errSealed {
		return stored, err
	}
	return l.uploadToHeap(&w, c, in, &received, deadline)
}

// firstBytes is the most that an upload takes of the Go heap before it has received anything.
const firstBytes = 8 << 10

// uploadBytes returns what an upload takes of the quota.
func (l *Log) uploadBytes(c *change) int64 {
	payloadBytes := len(c.key) + c.valueBytes
	return int64(l.plan.inLog(payloadBytes)) + int64(l.plan.chunks(payloadBytes))*l.plan.SegmentBytes
}

// uploadToChain is for an upload that has its quota, which it gives back. With errSealed,
// it returns what it has received of the value.
func (l *Log) uploadToChain(w *writer, c change, in inflow, deadline func() expiry.Deadline) (stored bool, received []byte, err error) {
	defer func() {
		l.unhold(c.chain)
		l.releaseQuota(&l.uploads, l.uploadBytes(&c))
	}()
	inLog := l.plan.inLog(len(c.key) + c.valueBytes)
	start := borrow(max(0, inLog-len(c.key)))
	defer buffers.Put(start)
	if err := in.read(*start); err != nil {
		return false, nil, err
	}
	c.inLog = source{view(c.key), *start}
	done, err := l.fillChain(w, &c, func(dst []byte, offset int) error {
		return in.read(dst[copy(dst, c.key[min(offset, len(c.key)):]):])
	})
	if err == nil {
		c.deadline = deadline()
		stored, err = l.store(w, &c)
	}
	if err != errSealed {
		return stored, nil, err
	} else if l.Closed() {
		return false, nil, engine.ErrClosed
	}
	received = append(make([]byte, 0, c.valueBytes), *start...)
	for _, chunk := range skip(l.chunksOf(c.chain, done-inLog), len(c.key)-inLog) {
		received = append(received, chunk...)
	}
	return false, received, errSealed
}

// uploadToHeap appends the rest of a value to what has been received, and stores it. The
// buffer grows as bytes come, so an upload that sends nothing takes next to nothing.
func (l *Log) uploadToHeap(w *writer, c change, in inflow, received *[]byte, deadline func() expiry.Deadline) (bool, error) {
	const growth = 4
	for have := len(*received); have < c.valueBytes; have = len(*received) {
		if have == cap(*received) {
			room := max(firstBytes, growth*min(have, c.valueBytes/growth+1))
			*received = append(make([]byte, 0, min(room, c.valueBytes)), *received...)
		}
		*received = (*received)[:min(cap(*received), c.valueBytes)]
		if err := in.read((*received)[have:]); err != nil {
			return false, err
		}
	}
	c.inLog, c.deadline = source{view(c.key), *received}, deadline()
	return l.deliver(w, &c)
}

// skip returns parts without their first n bytes.
func skip(parts [][]byte, n int) [][]byte {
	for i := 0; i < len(parts) && n > 0; i++ {
		parts[i], n = parts[i][min(n, len(parts[i])):], n-len(parts[i])
	}
	return parts
}

// An inflow is the source of a value, and a count of what has come, or nil.
type inflow struct {
	r     io.Reader
	count *atomics.Int64
}

// read fills dst.
func (in inflow) read(dst []byte) error {
	for part := range slices.Chunk(dst, leastFlowBytes) {
		_, err := io.ReadFull(in.r, part)
		if err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return fmt.Errorf("cache: reading the value: %w", err)
		}
		if in.count != nil {
			in.count.Add(int64(len(part)))
		}
	}
	return nil
}
