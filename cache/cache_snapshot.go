package cache

import (
	"context"
	"io"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/log"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/snapshot"
)

// Save writes a snapshot of the live entries to w. It streams while other calls
// go on, and sees of them what [Cache.All] does, except that it leaves out a
// value of over 1 MiB that changes while it is being written. The format is in
// docs/snapshot-format.md.
func (c *Cache) Save(w io.Writer) error {
	if c.log.Closed() {
		return ErrClosed
	}
	s := newSaver(w, &c.clock, cacheLayout)
	var piece []byte
	var first, next log.Value
	read := func(key []byte, offset int, v *log.Value) bool {
		piece = c.log.Load().Read(piece[:0], Key(key), log.Span{Offset: offset, Length: snapshot.PieceBytes}, engine.Look, v)
		return v.Left > 0
	}
	for item := range c.log.Load().Items() {
		key := item.Key
		if s.Err() != nil {
			break
		}
		if item.Value != nil {
			s.begin(key, item.Value, int64(len(item.Value)), item.Deadline)
			continue
		}
		if !read(key, 0, &first) || !s.begin(key, piece, int64(first.Size), first.Deadline) {
			continue
		}
		for offset := snapshot.PieceBytes; offset < first.Size; offset += snapshot.PieceBytes {
			if !read(key, offset, &next) || next.Version != first.Version {
				s.Withdraw()
				break
			}
			s.Continue(piece)
		}
	}
	return s.finish(c.log.Closed())
}

// Load adds the entries of a snapshot, reading r up to its end and no further.
// Time since the save counts against their TTLs, by the wall clock. A key that
// has a live value keeps it, and loads that are under way go on. Entries that are too
// large are skipped, and if the rest do not all fit, the policy chooses among them.
//
// After an error, the entries that came before the fault are in the cache. None
// of them is damaged.
func (c *Cache) Load(r io.Reader) error {
	if c.log.Closed() {
		return ErrClosed
	}
	var scratch []byte
	prefetch := func(key []byte) { c.log.Load().PrefetchKey(Key(key)) }
	return restore(r, &c.clock, prefetch, cacheLayout, record.MaxKeyBytes, func(r *snapshot.Reader, e snapshot.Entry, due expiry.Deadline) (err error) {
		var payload []byte
		switch l := c.log.Load(); {
		case e.ValueBytes > int64(l.MaxEntryBytes())-e.KeyBytes:
		case e.ValueBytes <= snapshot.PieceBytes:
			payload, err = r.Take(int(e.KeyBytes+e.ValueBytes), &scratch)
			if err == nil {
				err = l.Restore(Key(payload[:e.KeyBytes]), payload[e.KeyBytes:], due)
			}
		default:
			payload, err = r.Take(int(e.KeyBytes), &scratch)
			if err == nil {
				_, err = l.Upload(context.Background(), string(payload), r, int(e.ValueBytes), func() expiry.Deadline { return due }, &engine.IfNotLive)
			}
		}
		if _, shrunk := err.(log.LimitError); shrunk {
			return nil
		}
		return err
	})
}

// SaveFile is Save to a file, which it replaces atomically: if it fails or the
// process is killed, any earlier file is left whole. A new file is private to
// its owner. A killed process can leave a file named path.*.tmp behind.
//
// If path is a symbolic link, the file that it points to is replaced, and the link
// stays. Anything but a regular file is refused, and so is a path that another user
// may have planted, as by [Open].
func (c *Cache) SaveFile(path string) error { return snapshot.WriteFile(path, c.Save) }

// LoadFile is Load from a file. On a first start, the error is fs.ErrNotExist. It
// refuses a planted path as SaveFile does.
func (c *Cache) LoadFile(path string) error { return snapshot.ReadFile(path, c.Load) }

var cacheLayout = snapshot.Layout{Kinds: "bytes"}
