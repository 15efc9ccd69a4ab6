package log

import (
	"strings"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/record"
)

// Purge deletes every key that begins with a prefix and has an entry or a lease, and returns how
// many entries were live. If the cause is None, it tells nobody.
func (l *Log) Purge(prefix string, cause engine.Cause) (live int) {
	s := scan{
		wanted: func(key []byte, _ expiry.Deadline) bool { return strings.HasPrefix(text(key), prefix) },
		wantedLease: func(name []byte) bool {
			return strings.HasPrefix(text(name), prefix[:min(len(prefix), nameStart)]) //guard:purge-leases
		},
	}
	s.run(l, func(item *Item) bool {
		if l.purge(item, prefix, cause) {
			live++
		}
		return true
	})
	return live
}

func (l *Log) purge(item *Item, prefix string, cause engine.Cause) (live bool) {
	var e index.Entry
	w := writer{log: l}
	defer w.finish()
	if item.isLease {
		if w.lock(item.owner.Hash, open) {
			live = !w.isUnrelated(item.owner, prefix) && w.dropKey(item.owner, cause)
			w.unlock()
		}
		return live
	}
	key := text(item.Key)
	hash := l.Hash(key)
	found, err := w.lockKey(key, hash, &e)
	if err == nil {
		live = found && w.isLive(&e)
		if cause != engine.None {
			cause = cause.Unless(!live)
		}
		w.delete(key, hash, found, &e, cause, nil)
		w.unlock()
	}
	return live
}

// isUnrelated reports whether a lease's key is known to lack a prefix that is too long for its
// name to show. Only an entry has the whole key.
func (w *writer) isUnrelated(ofLease record.Owner, prefix string) bool {
	var e index.Entry
	if len(prefix) <= nameStart || !w.findOwned(leaseOwner(ofLease), &e) {
		return false
	}
	start, _ := w.log.appendPayload(nil, &e, 0, min(e.KeyBytes, len(prefix)))
	return text(start) != prefix
}
