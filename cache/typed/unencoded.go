package typed

import (
	"reflect"
	"sync"

	"github.com/offheap/offheap/cache/typed/internal/schema"
)

// unencoded has the values that one call has loaded and cannot encode. A load hands its callers
// only bytes or an error, so it is also that error, and a caller that wants bytes sees why it has none.
type unencoded[V any] struct {
	mu     sync.Mutex   // a loader can outlast its caller
	values map[string]V // by stored key
	cause  error        // of the first
}

func (u *unencoded[V]) put(stored string, value V, cause error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.values == nil {
		u.values, u.cause = map[string]V{}, cause
	}
	u.values[stored] = value
}

func (u *unencoded[V]) get(stored string) (value V, ok bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	value, ok = u.values[stored]
	return value, ok
}

// take returns the call's own value for a key. Failing that it returns the one in the error of a
// load that the call shared, if a copy of it would be the caller's own.
func (u *unencoded[V]) take(err error, stored string) (value V, ok bool) {
	value, ok = u.get(stored)
	if other, alike := err.(*unencoded[V]); !ok && alike && schema.IsSelfContained(reflect.TypeFor[V]()) {
		return other.get(stored)
	}
	return value, ok
}

// Error and Unwrap may be called after a put.
func (u *unencoded[V]) Error() string { return u.cause.Error() }
func (u *unencoded[V]) Unwrap() error { return u.cause }

func (*unencoded[V]) unencoded() {}

// isUnencoded reports whether a load's error is an unencoded of any type.
func isUnencoded(err error) bool {
	_, ok := err.(interface{ unencoded() })
	return ok
}
