package log

import (
	"github.com/offheap/offheap/cache/internal/engine"
)

// A Pin keeps the chunks of a value as they are. The zero Pin keeps nothing.
type Pin struct {
	log   *Log
	chain chainID
}

// Release ends the pin. It must be called once.
func (p Pin) Release() {
	if p.log != nil {
		p.log.unhold(p.chain)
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
		if parts, pin = l.lend(key); parts != nil {
			return parts, pin
		}
	}
	if value, left := l.Get(nil, key, engine.Look); left > 0 {
		parts = [][]byte{value}
	}
	return parts, Pin{}
}

// lend returns the parts of a value that has a chain, if it can be pinned.
func (l *Log) lend(key string) (parts [][]byte, pin Pin) {
	var w writer
	var e entry
	defer l.finish(&w)
	l, found := l.lockKey(&w, key, l.Hash(key), &e)
	if l == nil {
		return nil, Pin{}
	}
	if found && e.chain != 0 && l.isLive(&w, &e) && l.pin(&w, e.chain) {
		start, _ := l.appendPayload(nil, &e, min(e.keyBytes, e.inLog), e.inLog)
		chunks := skip(l.chunksOf(e.chain, e.payloadBytes()-e.inLog), e.keyBytes-e.inLog)
		parts, pin = append([][]byte{start}, chunks...), Pin{l, e.chain}
	}
	l.unlock(&w)
	return parts, pin
}

// pin holds a chain for a reader, unless readers hold their share already.
func (l *Log) pin(w *writer, c chainID) bool {
	l.lockQueues(w)
	defer l.unlockQueues()
	s := l.segment(c.first())
	if s.kind != queued || chainID(s.chain.Load()) != c || int64(c.first()) > l.plan.Segments {
		return false
	}
	if !s.pinned {
		if (l.shared.pinned+int64(s.size))*l.plan.SegmentBytes > l.share(8) {
			w.patrol = l.member != nil && l.member.suspects()
			return false
		}
		s.pinned, l.shared.pinned = true, l.shared.pinned+int64(s.size)
	}
	l.hold(c.first())
	return true
}
