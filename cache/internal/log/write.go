package log

import (
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/keyhash"
)

// This file has the entry points of writes.

// Set stores an entry, whose TTL is positive. If it cannot, it removes the old value.
func (l *Log) Set(key string, value []byte, ttl time.Duration) error {
	if l == nil {
		return engine.ErrClosed
	}
	var q quickSet
	q.key, q.value, q.deadline, q.now = key, value, expiry.Never, unread
	if h := &l.env.Hasher; keyhash.Fits(len(key)) && !h.Prefix {
		q.hash = keyhash.Join(h.Front(keyhash.Front(key)), h.Back(keyhash.Back(key)), len(key))
	} else {
		q.hash = h.Hash(view(key))
	}
	if ttl != expiry.Forever { // the cursors share this reading of the clock
		q.now = l.env.Clock.Now()
		q.deadline = q.now.Plus(ttl)
	}
	if len(q.key)+len(q.value) <= l.maxQuickBytes && q.try(l) {
		return nil
	}
	if _, err := l.put(&q, nil); err != nil {
		return l.Refuse(key, &engine.Precondition{}, err)
	}
	return nil
}

// Refuse removes the value that a write was meant to replace, and returns why.
func (l *Log) Refuse(key string, when *engine.Precondition, why error) error {
	if _, _, err := l.Delete(key, when); err != nil {
		return err
	}
	return why
}

// Put stores an entry until a deadline, if the precondition allows it.
func (l *Log) Put(key string, value []byte, deadline expiry.Deadline, when *engine.Precondition) (stored bool, err error) {
	if l == nil {
		return false, engine.ErrClosed
	}
	return l.put(&quickSet{key: key, value: value, hash: l.Hash(key), deadline: deadline, now: unread}, when)
}

// Restore is Put for an entry of a snapshot, which replaces no live one and keeps out no
// load.
func (l *Log) Restore(key string, value []byte, deadline expiry.Deadline) error {
	q := quickSet{key: key, value: value, hash: l.Hash(key), deadline: deadline, now: unread, restoring: true}
	// A quickSet reclaims as a Set does, so it is only for a cache with room to spare.
	if len(key)+len(value) <= l.maxQuickBytes && !l.nearlyFull() && q.try(l) {
		return nil
	}
	_, err := l.put(&q, &engine.IfNotLive)
	return err
}

// put makes a change of what a quickSet could not do.
func (l *Log) put(q *quickSet, when *engine.Precondition) (bool, error) {
	var w writer
	var c change
	w.log, w.now = l, q.now+1
	c.key, c.hash, c.valueBytes, c.deadline = q.key, q.hash, len(q.value), q.deadline
	c.inLog.First, c.inLog.Second, c.when, c.restoring, c.paid = view(q.key), q.value, when, q.restoring, q.paid
	defer w.finish()
	return c.deliver(&w)
}

// Delete removes a key if the precondition allows it. The cause is None if it had no entry.
func (l *Log) Delete(key string, when *engine.Precondition) (allowed bool, cause engine.Cause, err error) {
	var e index.Entry
	w, hash := writer{log: l}, l.Hash(key)
	defer w.finish()
	found, err := w.lockKey(key, hash, &e)
	if err != nil {
		return false, engine.None, err
	}
	allowed = w.allows(when, key, found, &e)
	if allowed && found {
		// A precondition that requires a live entry has seen that it is.
		cause = engine.Deleted.Unless(!when.Seen.Live && !w.isLive(&e))
	}
	if allowed {
		w.delete(key, hash, found, &e, cause, when)
	}
	w.unlock()
	return allowed, cause, nil
}

// Touch gives a live entry a new deadline, and reports whether there was one. If seen is
// not nil, the entry must still have that revision, and the caller will try again if not.
func (l *Log) Touch(key string, deadline expiry.Deadline, seen *engine.Revision) (touched bool, err error) {
	var e index.Entry
	w := writer{log: l}
	defer w.finish()
	c := change{hash: l.Hash(key)} // which carries what a retry must remember
	for found := false; err == nil || err == errSealed; err = c.prepareRetry(&w, err) {
		found, err = w.lockKey(key, c.hash, &e)
		if err != nil {
			break
		}
		if seen != nil {
			found = w.allows(&engine.Precondition{If: engine.Unchanged, Seen: *seen, Retries: true}, key, found, &e)
		} else {
			found = found && w.isLive(&e)
		}
		if found {
			err = c.renew(&w, key, &e, deadline)
		}
		if err == nil {
			w.unlock()
			return found, nil
		}
	}
	return false, err
}

// A LimitError is an engine.ErrTooLarge that comes from the entry's own size.
type LimitError struct{ error }

func (e LimitError) Unwrap() error { return e.error }
