package log

import (
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/record"
)

// A Pin keeps the chunks of a value as they are. The zero Pin keeps nothing.
type Pin struct {
	log   *Log
	chain record.Chain
}

// Release ends the pin. It must be called once.
func (p Pin) Release() {
	if p.log != nil {
		p.log.memory.unref(p.chain)
	}
}

// Open returns the parts of a key's value, which last had the given size. They stay as
// they are until the pin is released. Chunks are lent if the readers' share of the
// segments has room, and everything else is copied. A single owner is lent nothing,
// since the collector would release a dropped pin from another goroutine.
//
// There are no parts if the key has no value.
func (l *Log) Open(key string, size int) (parts [][]byte, pin Pin) {
	if len(key)+size > l.maxInLog && !l.env.Mode.IsOwned() {
		parts, pin = lend(l, key)
		if parts != nil {
			return parts, pin
		}
	}
	value, left := l.getAny(nil, key, l.Hash(key), engine.Look)
	if left > 0 {
		parts = [][]byte{value}
	}
	return parts, Pin{}
}

// lend returns the parts of a value that has a chain, if it can be pinned.
func lend(l *Log, key string) (parts [][]byte, pin Pin) {
	var e index.Entry
	w := writer{log: l}
	defer w.finish()
	found, err := w.lockKey(key, l.Hash(key), &e)
	if err != nil {
		return nil, Pin{}
	}
	l = w.log
	if found && e.Chain != 0 && w.isLive(&e) && l.memory.pin(&w, e.Chain) {
		w.unpin()
		start, _ := l.appendPayload(nil, &e, min(e.KeyBytes, e.InLog), e.InLog)
		chunks := l.chunksOf(e.Chain, e.KeyBytes-e.InLog, e.PayloadBytes()-e.InLog)
		parts, pin = append([][]byte{start}, chunks...), Pin{l, e.Chain}
	}
	w.unlock()
	return parts, pin
}
