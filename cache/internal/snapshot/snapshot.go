// Package snapshot reads and writes the format in which caches are saved, which
// docs/snapshot-format.md specifies.
package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"
)

// PieceBytes is how much of a value is written at once. A longer value can be
// withdrawn between two pieces, so that its writer need never hold all of it.
const PieceBytes = 1 << 20

// The byte before each entry and each later piece, and at the end.
const (
	stop = 0
	more = 1
)

// ErrWithdrawn reports a value that changed while it was being saved.
var ErrWithdrawn = errors.New("snapshot: the entry was withdrawn")

// An Entry describes a key and value that follow it.
type Entry struct {
	KeyBytes, ValueBytes int64
	// Expiry is the time from the start of the save until the entry expires. Zero
	// means never.
	Expiry time.Duration
}

// A Writer writes a snapshot. It keeps its first error for Err and Close.
type Writer struct{ blocks blockWriter }

// NewWriter begins a snapshot of entries that have the given layout.
func NewWriter(w io.Writer, layout Layout, start time.Time) *Writer {
	sw := &Writer{newBlockWriter(w, layout.version())}
	sw.blocks.text(layout.Kinds)
	if layout.version() >= 2 {
		sw.blocks.text(strings.Join(layout.Fields, " "))
	}
	sw.blocks.write(le.AppendUint64(nil, uint64(start.UnixNano())))
	return sw
}

// Begin writes an entry with the first piece of its value.
func (w *Writer) Begin(e Entry, key, piece []byte) {
	var buf [1 + 3*binary.MaxVarintLen64]byte
	b := binary.AppendUvarint(append(buf[:0], more), uint64(e.KeyBytes))
	b = binary.AppendUvarint(b, uint64(e.ValueBytes))
	w.blocks.write(binary.AppendUvarint(b, uint64(e.Expiry)))
	w.blocks.write(key)
	w.blocks.write(piece)
}

// Continue writes the next piece of a value.
func (w *Writer) Continue(piece []byte) {
	w.blocks.write([]byte{more})
	w.blocks.write(piece)
}

// Withdraw cancels an entry whose value lacks a piece.
func (w *Writer) Withdraw() { w.blocks.write([]byte{stop}) }

// Err returns the first error of the underlying writer.
func (w *Writer) Err() error { return w.blocks.err }

// Close ends the snapshot. Without it, a reader finds the snapshot cut short.
func (w *Writer) Close() error {
	w.blocks.write([]byte{stop})
	w.blocks.flush()
	return w.blocks.err
}

// A Reader reads a snapshot. After Next, Read yields the entry's key and then its
// value.
type Reader struct {
	// Start is when the save began.
	Start time.Time

	blocks blockReader
	piece  int64 // unread bytes before the next marker,
	rest   int64 // and of the value after it
}

// NewReader opens a snapshot, whose entries must mean the same under the given layout.
func NewReader(r io.Reader, layout Layout) (*Reader, error) {
	sr := &Reader{blocks: blockReader{r: r}}
	version, err := sr.blocks.start()
	if err != nil {
		return nil, err
	}
	var saved Layout
	saved.Kinds, err = sr.blocks.text()
	if err == nil && version >= 2 {
		var names string
		names, err = sr.blocks.text()
		saved.Fields = strings.SplitN(names, " ", len(layout.Fields))
	}
	if err == nil {
		err = layout.accepts(saved)
	}
	if err != nil {
		return nil, err
	}
	var start [8]byte
	if _, err := io.ReadFull(&sr.blocks, start[:]); err != nil {
		return nil, err
	}
	sr.Start = time.Unix(0, int64(le.Uint64(start[:])))
	return sr, nil
}

// Next skips what is unread of the last entry, and returns the next one, or
// io.EOF at the end of the snapshot. Its key has at most maxKeyBytes.
func (r *Reader) Next(maxKeyBytes int64) (e Entry, err error) {
	if r.piece > 0 || r.rest > 0 {
		if _, err := io.Copy(io.Discard, r); err != nil && err != ErrWithdrawn {
			return e, err
		}
	}
	if ok, err := r.marker(); err != nil {
		return e, err
	} else if !ok {
		return e, io.EOF
	}
	var expiry int64
	for _, field := range [...]*int64{&e.KeyBytes, &e.ValueBytes, &expiry} {
		if *field, err = r.blocks.number(); err != nil {
			return e, err
		}
	}
	if e.KeyBytes > maxKeyBytes {
		return e, r.Damaged(fmt.Sprintf("a key claims %d bytes", e.KeyBytes))
	}
	first := min(e.ValueBytes, PieceBytes)
	e.Expiry, r.piece, r.rest = time.Duration(expiry), e.KeyBytes+first, e.ValueBytes-first
	return e, nil
}

// Upcoming yields the keys of the next n entries, as far as they lie in the block
// that has been read. It consumes nothing, and leaves faults for Next to report.
func (r *Reader) Upcoming(n int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if r.piece > 0 || r.rest > 0 {
			return
		}
		for b := r.blocks.unread; n > 0 && len(b) > 0 && b[0] == more; n-- {
			b = b[1:]
			var fields [3]uint64
			for i := range fields {
				field, size := binary.Uvarint(b)
				if size <= 0 {
					return
				}
				fields[i], b = field, b[size:]
			}
			key, value, left := fields[0], fields[1], uint64(len(b))
			if key > left || !yield(b[:key]) || value > left-key {
				return
			}
			b = b[key+value:]
		}
	}
}

// Damaged returns the error for a fault in the entry that was read last.
func (r *Reader) Damaged(what string) error { return r.blocks.damaged(what) }

func (r *Reader) marker() (bool, error) {
	b, err := r.blocks.byte()
	if err == nil && b > more {
		err = r.Damaged(fmt.Sprintf("a marker is %d", b))
	}
	return b == more, err
}

// Read reads the current entry's key and value. It returns io.EOF after them, or
// ErrWithdrawn part of the way.
func (r *Reader) Read(b []byte) (int, error) {
	if r.piece == 0 {
		if r.rest == 0 {
			return 0, io.EOF
		}
		if ok, err := r.marker(); err != nil {
			return 0, err
		} else if !ok {
			r.rest = 0
			return 0, ErrWithdrawn
		}
		r.piece = min(r.rest, PieceBytes)
		r.rest -= r.piece
	}
	n, err := r.blocks.Read(b[:min(int64(len(b)), r.piece)])
	r.piece -= int64(n)
	return n, err
}

// Take reads the entry's next n bytes. They are valid until the next call, and
// are copied into *scratch only if they lie in more than one block.
func (r *Reader) Take(n int, scratch *[]byte) ([]byte, error) {
	if b := r.blocks.unread; n <= len(b) && int64(n) <= r.piece {
		r.blocks.unread, r.piece = b[n:], r.piece-int64(n)
		return b[:n:n], nil
	}
	*scratch = slices.Grow((*scratch)[:0], n)[:n]
	_, err := io.ReadFull(r, *scratch)
	return *scratch, err
}
