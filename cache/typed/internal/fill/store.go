package fill

import (
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/load"
	"github.com/offheap/offheap/cache/typed/internal/wire"
)

// A besideStore is a Cache as the loads of one schema see it.
type besideStore struct {
	load.Store[string, []byte]
	cache     *cache.Cache
	isForeign func([]byte) bool
}

func (s *besideStore) Look(key string) ([]byte, engine.Revision, expiry.Deadline) {
	value, seen, due := s.Store.Look(key)
	if seen.Live && s.isForeign(value) {
		return nil, engine.Revision{}, expiry.Never
	}
	return value, seen, due
}

// maxTries is more than the schemas that can store at once. Only writes can use it up, and
// they have kept the load out.
const maxTries = 8

// Put stores a loaded value, beside any foreign ones. Each try has the load's own mark and
// lease in its precondition, so it follows another schema's load but never a write.
func (s *besideStore) Put(key string, value []byte, due expiry.Deadline, when *engine.Precondition) (stored bool, err error) {
	var tried engine.Revision
	for try := range maxTries {
		old, seen, oldDue := s.Store.Look(key)
		switch limit := s.cache.MaxEntryBytes() - len(key); {
		case try > 0 && seen == tried:
			return false, nil
		case !seen.Live || !s.isForeign(old):
			stored, err = s.Store.Put(key, value, due, when)
		case len(value) > limit: // a refused write would remove the others
			return false, cache.ErrTooLarge
		default:
			unchanged := *when
			unchanged.If, unchanged.Seen, unchanged.KeepsDeadline = engine.Unchanged, seen, oldDue <= due
			stored, err = s.Store.Put(key, wire.Beside(value, old, limit), due, &unchanged)
		}
		if stored || err != nil {
			break
		}
		tried = seen
	}
	return stored, err
}
