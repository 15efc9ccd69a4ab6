package cache

import (
	"io"

	"github.com/offheap/offheap/cache/internal/snapshot"
	"github.com/offheap/offheap/internal/layout"
)

// Save writes a snapshot of the live entries to w. See [Cache.Save].
func (t *Table[K, V]) Save(w io.Writer) error {
	if t.closed() {
		return ErrClosed
	}
	s := newSaver(w, &t.clock, tableLayout[K, V]())
	for p, due := range t.scan() {
		value := bytesOf(&p.value)
		if !s.begin(bytesOf(&p.key), value[:min(len(value), snapshot.PieceBytes)], int64(len(value)), due) {
			continue
		}
		for len(value) > snapshot.PieceBytes {
			value = value[snapshot.PieceBytes:]
			s.Continue(value[:min(len(value), snapshot.PieceBytes)])
		}
		if s.Err() != nil {
			break
		}
	}
	return s.finish(t.closed())
}

// Load adds the entries of a snapshot; see [Cache.Load]. The key and value types
// must be laid out in memory as those of the table that was saved, whatever
// their names. A NoEvict table skips the entries that it has no room for.
func (t *Table[K, V]) Load(r io.Reader) error {
	if t.closed() {
		return ErrClosed
	}
	var scratch []byte
	var p pair[K, V]
	return restore(r, &t.clock, t.prefetchKey, tableLayout[K, V](), sizeOf[K](), func(r *snapshot.Reader, e snapshot.Entry, due deadline) error {
		if e.KeyBytes != sizeOf[K]() || e.ValueBytes != sizeOf[V]() {
			return r.Damaged("an entry's size does not fit the layout")
		}
		payload, err := r.Take(int(e.KeyBytes+e.ValueBytes), &scratch)
		if err != nil {
			return err
		}
		copy(bytesOf(&p.value), payload[copy(bytesOf(&p.key), payload):])
		if _, err = t.put(&p.key, &p.value, due, &ifAbsent, Replaced); err == ErrClosed {
			return err
		}
		return nil
	})
}

// SaveFile is Save to a file. See [Cache.SaveFile].
func (t *Table[K, V]) SaveFile(path string) error { return snapshot.WriteFile(path, t.Save) }

// LoadFile is Load from a file. See [Cache.LoadFile].
func (t *Table[K, V]) LoadFile(path string) error { return snapshot.ReadFile(path, t.Load) }

func tableLayout[K comparable, V any]() string {
	return layout.Describe[K]() + " -> " + layout.Describe[V]()
}
