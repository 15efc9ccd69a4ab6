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
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/roster"
)

// Upload reads the next size bytes of r, asks for their deadline, and stores them if the
// precondition then allows it. If that is IfNotLive, it does so as Restore, and waits for no
// other upload.
//
// A large value is read straight into a chain, within the uploads' quota. The rest wait on
// the Go heap: small ones, those that stalled uploads leave no room for, and those whose
// engine is replaced.
func (l *Log) Upload(ctx context.Context, key string, r io.Reader, size int, deadline func() expiry.Deadline, when *engine.Precondition) (stored bool, err error) {
	if l == nil {
		return false, engine.ErrClosed
	}
	w := writer{log: l}
	defer w.finish()
	c := change{key: key, hash: l.Hash(key), valueBytes: size, when: when, restoring: when.If == engine.NotLive}
	wait := roster.WaitWhileEmpty
	if c.restoring || l.env.Mode.IsOwned() { // a single owner could only be waiting for itself
		wait = roster.WaitNever
	}
	for err = errSealed; err == errSealed; {
		for w.log.state.Load() != open {
			err = w.follow(key, c.hash)
			if err != nil {
				return false, err
			}
		}
		l = w.log
		if err := c.checkSize(l); err != nil {
			return false, err
		}
		if size < record.VersionedBytes || l.plan.Chunks(c.payloadBytes()) == 0 {
			buffer := borrow(0)
			defer buffers.Put(buffer)
			return inflow{r, nil}.toHeap(&w, c, buffer, deadline)
		}
		err = l.uploads.Reserve(ctx, c.uploadBytes(l), wait)
	}
	in := inflow{r, &l.uploads}
	if err == roster.ErrNoRoom && wait != roster.WaitNever {
		// Those ahead have stalled, and so may this one. It joins the line again only once it
		// has received something, so any number of idle clients delay others only once.
		start := make([]byte, min(size, firstBytes))
		err = inflow{r, nil}.read(start)
		if err != nil {
			return false, err
		}
		in.r = io.MultiReader(bytes.NewReader(start), r)
		err = l.uploads.Reserve(ctx, c.uploadBytes(l), roster.WaitInLine)
	}
	var received []byte
	if err == nil {
		stored, received, err = in.toChain(&w, c, deadline)
	}
	if err != roster.ErrNoRoom && err != errSealed {
		return stored, err
	}
	return in.toHeap(&w, c, &received, deadline)
}

// firstBytes is the most that an upload takes of the Go heap before it has received anything.
const firstBytes = 8 << 10

// uploadBytes returns what the change takes of the uploads' quota.
func (c *change) uploadBytes(l *Log) int64 {
	return int64(l.plan.InLog(c.payloadBytes())) + int64(l.plan.Chunks(c.payloadBytes()))*l.plan.SegmentBytes
}

// An inflow is the source of an upload's value, and the quota to tell of what comes, or nil.
type inflow struct {
	r     io.Reader
	quota *roster.Quota
}

// toChain is for an upload that has its quota, which it gives back. With errSealed,
// it returns what it has received of the value.
func (in inflow) toChain(w *writer, c change, deadline func() expiry.Deadline) (stored bool, received []byte, err error) {
	l := w.log
	defer func() {
		l.memory.unref(c.chain)
		l.uploads.Release(c.uploadBytes(l))
	}()
	inLog := l.plan.InLog(c.payloadBytes())
	start := borrow(max(0, inLog-len(c.key)))
	defer buffers.Put(start)
	err = in.read(*start)
	if err != nil {
		return false, nil, err
	}
	c.inLog = record.Source{First: view(c.key), Second: *start}
	done, err := c.fillChain(w, func(dst []byte, offset int) error {
		return in.read(dst[copy(dst, c.key[min(offset, len(c.key)):]):])
	})
	if err == nil {
		c.deadline = deadline()
		stored, err = c.store(w)
	}
	if err != errSealed {
		return stored, nil, err
	} else if l.Closed() {
		return false, nil, engine.ErrClosed
	}
	received = append(make([]byte, 0, c.valueBytes), *start...)
	for _, chunk := range l.chunksOf(c.chain, len(c.key)-inLog, done-inLog) {
		received = append(received, chunk...)
	}
	return false, received, errSealed
}

// toHeap appends the rest of a value to what has been received, and stores it. The
// buffer grows as bytes come, so an upload that sends nothing takes next to nothing.
func (in inflow) toHeap(w *writer, c change, received *[]byte, deadline func() expiry.Deadline) (bool, error) {
	const growth = 4
	for have := len(*received); have < c.valueBytes; have = len(*received) {
		if have == cap(*received) {
			room := max(firstBytes, growth*min(have, c.valueBytes/growth+1))
			*received = append(make([]byte, 0, min(room, c.valueBytes)), *received...)
		}
		*received = (*received)[:min(cap(*received), c.valueBytes)]
		err := in.read((*received)[have:])
		if err != nil {
			return false, err
		}
	}
	c.inLog, c.deadline = record.Source{First: view(c.key), Second: *received}, deadline()
	return c.deliver(w)
}

// read fills dst.
func (in inflow) read(dst []byte) error {
	for part := range slices.Chunk(dst, roster.FlowBytes) {
		_, err := io.ReadFull(in.r, part)
		if err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return fmt.Errorf("cache: reading the value: %w", err)
		}
		if in.quota != nil {
			in.quota.Received(len(part))
		}
	}
	return nil
}

// buffers hold the part of a payload that will lie in the log, which is under a
// segment, until a lane can take it all at once.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func borrow(n int) *[]byte {
	b := buffers.Get().(*[]byte)
	*b = slices.Grow((*b)[:0], n)[:n]
	return b
}
