package log

import (
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
)

// This file has the writes that bring no value.

// lockKey takes a lane and a key's latch in whichever engine is open, and returns
// that one, or nil after Close. It reports whether the key has an entry there.
func (l *Log) lockKey(w *writer, key string, hash uint64, e *entry) (held *Log, found bool) {
	for l != nil && !l.lock(w, hash, open) {
		l, _ = l.follow(w, key, hash)
	}
	*e = entry{}
	return l, l != nil && l.findHeld(w, w.bucket.match(hash), key, hash, e)
}

// Delete removes a key if the terms allow it. The cause is None if it had no entry.
func (l *Log) Delete(key string, terms *engine.Terms) (allowed bool, cause engine.Cause, err error) {
	var w writer
	var e entry
	defer l.finish(&w)
	hash := l.Hash(key)
	l, found := l.lockKey(&w, key, hash, &e)
	if l == nil {
		return false, engine.None, engine.ErrClosed
	}
	if allowed = l.allow(&w, terms, found, &e); allowed && found {
		// Terms that require a live entry have seen that it is.
		cause = engine.Deleted.Unless(!terms.Seen.Live && !l.isLive(&w, &e))
		l.remove(&w, &e, cause, 0)
	}
	if allowed {
		l.outdate(key, hash, terms)
	}
	l.unlock(&w)
	return allowed, cause, nil
}

// Discard removes a key, and tells nobody.
func (l *Log) Discard(key string) {
	var w writer
	var e entry
	if l, found := l.lockKey(&w, key, l.Hash(key), &e); l != nil {
		if found {
			l.remove(&w, &e, engine.None, 0)
		}
		l.unlock(&w)
	}
}

// Touch gives a live entry a new deadline, and reports whether there was one. If
// version is not nil, the value must have that version.
func (l *Log) Touch(key string, deadline expiry.Deadline, version *uint64) (touched bool, err error) {
	var w writer
	var e entry
	defer l.finish(&w)
	c := change{hash: l.Hash(key)} // which carries what a retry must remember
	for found := false; err == nil || err == errSealed; err = l.prepareRetry(&w, &c, err) {
		if l, found = l.lockKey(&w, key, c.hash, &e); l == nil {
			return false, engine.ErrClosed
		}
		if !found || !l.isLive(&w, &e) || version != nil && *version != l.versionOf(&e) {
			l.unlock(&w)
			return false, nil
		}
		if err = l.retime(&w, key, c, &e, deadline); err == nil {
			l.unlock(&w)
			return true, nil
		}
	}
	return false, err
}

// retime gives an entry a new deadline, where it lies if it has room for one.
func (l *Log) retime(w *writer, key string, c change, e *entry, deadline expiry.Deadline) error {
	switch at := e.slot.location(); {
	case deadline == e.deadline:
	case e.shape.isShort() && e.shape&timed == 0:
		c.key, c.valueBytes, c.deadline = key, e.valueBytes, deadline
		c.inLog = source{view(key), l.recordAt(at).value(e.shape)}
		return l.replace(w, &c, e, engine.None)
	default:
		l.noteNewDeadline(w, e, deadline)
		word := &l.headAt(at).deadline
		if e.shape.isShort() {
			word = l.recordAt(at).deadlineWord(e.shape)
		}
		word.Store(int64(deadline))
		l.publish(e.place, e.slot) // for a reader that is about to find the old one past
	}
	return nil
}
