package cache

import (
	"io"
	"time"

	"github.com/offheap/offheap/cache/internal/snapshot"
)

// Save writes a snapshot of the live entries to w. It streams while other calls
// go on, and sees of them what [Cache.All] does, except that it leaves out a
// value of over 1 MiB that changes while it is being written. The format is in
// docs/snapshot-format.md.
func (c *Cache) Save(w io.Writer) error {
	if c.closed() {
		return ErrClosed
	}
	s := newSaver(w, &c.clock, cacheLayout)
	var piece []byte
	for payload, first := range c.scan(snapshot.PieceBytes) {
		key := payload[:first.keyBytes]
		if !s.begin(key, payload[len(key):], first.valueBytes, first.due) {
			continue
		}
		for offset := snapshot.PieceBytes; offset < int(first.valueBytes); offset += snapshot.PieceBytes {
			var next sighting
			var ttl time.Duration
			piece, ttl = c.read(piece[:0], key, first.hash, span{offset: offset, length: snapshot.PieceBytes}, look, &next)
			if ttl <= 0 || next.version != first.version {
				s.Withdraw()
				break
			}
			s.Continue(piece)
		}
		if s.Err() != nil {
			break
		}
	}
	return s.finish(c.closed())
}

// Load adds the entries of a snapshot, reading r up to its end and no further.
// Time since the save counts against their TTLs, by the wall clock. A key that
// has a live value keeps it. Entries that are too large are skipped, and if the
// rest do not all fit, the policy chooses among them.
//
// After an error, the entries that came before the fault are in the cache. None
// of them is damaged.
func (c *Cache) Load(r io.Reader) error {
	if c.closed() {
		return ErrClosed
	}
	var scratch []byte
	return restore(r, &c.clock, c.prefetchKey, cacheLayout, maxKeyBytes, func(r *snapshot.Reader, e snapshot.Entry, due deadline) error {
		if e.ValueBytes > int64(c.maxEntryBytes)-e.KeyBytes {
			return nil
		}
		if e.ValueBytes <= snapshot.PieceBytes {
			payload, err := r.Take(int(e.KeyBytes+e.ValueBytes), &scratch)
			if err == nil {
				_, err = c.put(Key(payload[:e.KeyBytes]), payload[e.KeyBytes:], due, &ifAbsent)
			}
			return err
		}
		key, err := r.Take(int(e.KeyBytes), &scratch)
		if err == nil {
			_, err = c.putFrom(string(key), r, int(e.ValueBytes), func() deadline { return due }, &ifAbsent)
		}
		return err
	})
}

// SaveFile is Save to a file, which it replaces atomically: if it fails or the
// process is killed, any earlier file is left whole. A new file is private to
// its owner. A killed process can leave a file named path.*.tmp behind.
func (c *Cache) SaveFile(path string) error { return snapshot.WriteFile(path, c.Save) }

// LoadFile is Load from a file. On a first start, the error is fs.ErrNotExist.
func (c *Cache) LoadFile(path string) error { return snapshot.ReadFile(path, c.Load) }

const cacheLayout = "bytes"
