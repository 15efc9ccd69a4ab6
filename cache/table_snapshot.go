package cache

import (
	"io"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/snapshot"
	"github.com/offheap/offheap/internal/layout"
)

// Save writes a snapshot of the live entries to w. See [Cache.Save].
func (t *Table[K, V]) Save(w io.Writer) error {
	e := t.current.Load()
	if e.Closed() {
		return ErrClosed
	}
	s := newSaver(w, &e.Env.Clock, tableLayout[K, V]())
	var whole V
	for key := range e.Keys() {
		life, value := e.Read(key, &whole, engine.Look, nil), bytesOf(&whole)
		if life.Left <= 0 || !s.begin(bytesOf(key), value[:min(len(value), snapshot.PieceBytes)], int64(len(value)), life.Due) {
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
	return s.finish(e.Closed())
}

// Load adds the entries of a snapshot; see [Cache.Load]. The key and value types
// must be laid out in memory as those of the table that was saved. They and
// their fields may have new names, but a field that has moved is [ErrIncompatible].
// A NoEvict table skips the entries that it has no room for.
func (t *Table[K, V]) Load(r io.Reader) error {
	e := t.current.Load()
	if e.Closed() {
		return ErrClosed
	}
	var scratch []byte
	var key K
	var value V
	prefetch := func(upcoming []byte) {
		copy(bytesOf(&key), upcoming)
		e.Prefetch(&key)
	}
	return restore(r, &e.Env.Clock, prefetch, tableLayout[K, V](), sizeOf[K](), func(r *snapshot.Reader, saved snapshot.Entry, due expiry.Deadline) error {
		if saved.KeyBytes != sizeOf[K]() || saved.ValueBytes != sizeOf[V]() {
			return r.Damaged("an entry's size does not fit the layout")
		}
		payload, err := r.Take(int(saved.KeyBytes+saved.ValueBytes), &scratch)
		if err != nil {
			return err
		}
		copy(bytesOf(&value), payload[copy(bytesOf(&key), payload):])
		_, err = t.putIf(key, value, due, &engine.IfNotLive)
		if err == ErrClosed {
			return err
		}
		return nil
	})
}

// SaveFile is Save to a file. See [Cache.SaveFile].
func (t *Table[K, V]) SaveFile(path string) error { return snapshot.WriteFile(path, t.Save) }

// LoadFile is Load from a file. See [Cache.LoadFile].
func (t *Table[K, V]) LoadFile(path string) error { return snapshot.ReadFile(path, t.Load) }

func tableLayout[K comparable, V any]() snapshot.Layout {
	key, keyFields := layout.Describe[K]()
	value, valueFields := layout.Describe[V]()
	return snapshot.Layout{Kinds: key + " -> " + value, Fields: append(keyFields, valueFields...)}
}
