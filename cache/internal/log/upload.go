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
)

// buffers hold the part of a payload that will lie in the log, which is under a
// segment, until a lane can take it all at once.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func borrow(n int) *[]byte {
	b := buffers.Get().(*[]byte)
	*b = slices.Grow((*b)[:0], n)[:n]
	return b
}

// Upload stores an entry whose value is the next size bytes of r, and asks for its
// deadline once they have been read. If restoring is set, it does so as Restore.
func (l *Log) Upload(ctx context.Context, key string, r io.Reader, size int, deadline func() expiry.Deadline, restoring bool) error {
	if l == nil {
		return engine.ErrClosed
	}
	var w writer
	defer l.finish(&w)
	c := change{key: key, hash: l.Hash(key), valueBytes: size, restoring: restoring}
	if restoring {
		c.terms = &engine.IfAbsent
	}
	return l.upload(ctx, &w, &c, r, deadline)
}

func (l *Log) upload(ctx context.Context, w *writer, c *change, r io.Reader, deadline func() expiry.Deadline) error {
	payloadBytes := len(c.key) + c.valueBytes
	var reserved int64
	for err := errSealed; err != nil; {
		if l.state.Load() != open {
			if l, err = l.follow(w, c.key, c.hash); err != nil {
				return err
			}
			err = errSealed
			continue
		}
		if err := l.checkSize(c.key, c.valueBytes); err != nil {
			return err
		}
		reserved = int64(l.plan.inLog(payloadBytes)) + int64(l.plan.chunks(payloadBytes))*l.plan.SegmentBytes
		if err = l.reserveQuota(ctx, &l.uploads, reserved); err != nil && err != errSealed {
			return err
		}
	}
	defer l.releaseQuota(&l.uploads, reserved)

	inLog := l.plan.inLog(payloadBytes)
	buffered := max(0, inLog-len(c.key))
	if c.valueBytes < hashedBytes {
		buffered = c.valueBytes
	}
	buffer := borrow(buffered)
	defer buffers.Put(buffer)
	if err := readValue(r, *buffer); err != nil {
		return err
	}
	filled := *c
	filled.inLog = source{view(c.key), *buffer}
	if buffered == c.valueBytes {
		filled.deadline = deadline()
		_, err := l.deliver(w, &filled)
		return err
	}
	defer func() { l.unhold(filled.chain) }()
	done, err := l.fillChain(w, &filled, func(dst []byte, offset int) error {
		return readValue(r, dst[copy(dst, c.key[min(offset, len(c.key)):]):])
	})
	if err == nil {
		filled.deadline = deadline()
		_, err = l.store(w, &filled)
	}
	if err != errSealed {
		return err
	}
	// Begin again in the successor, with what has been read.
	read := []io.Reader{bytes.NewReader(*buffer)}
	for _, chunk := range skip(l.chunksOf(filled.chain, done-inLog), len(c.key)-inLog) {
		read = append(read, bytes.NewReader(chunk))
	}
	return l.upload(ctx, w, c, io.MultiReader(append(read, r)...), deadline)
}

// skip returns parts without their first n bytes.
func skip(parts [][]byte, n int) [][]byte {
	for i := 0; i < len(parts) && n > 0; i++ {
		parts[i], n = parts[i][min(n, len(parts[i])):], n-len(parts[i])
	}
	return parts
}

func readValue(r io.Reader, dst []byte) error {
	_, err := io.ReadFull(r, dst)
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return fmt.Errorf("cache: reading the value: %w", err)
	}
	return nil
}
