package typed

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/typed/internal/fill"
	"github.com/offheap/offheap/cache/typed/internal/wire"
)

// GetOrLoad returns the key's value, and on a miss calls load for it, as
// [cache.Cache.GetOrLoad] does. What [Struct] has stored for another schema counts as a miss,
// and stays beside the loaded value. Other bytes that do not decode are deleted, and the key is
// loaded afresh.
//
// A loaded value that cannot be encoded is returned without being stored, and counts in
// Stats.LoadErrors. Nor can it be copied, so if V can refer to other memory, each other caller
// that shared the load then makes one of its own.
func (c *Keyed[K, V]) GetOrLoad(ctx context.Context, key K, load func(ctx context.Context, key K) (V, time.Duration, error)) (value V, err error) {
	s := borrow()
	defer s.giveBack()
	var left time.Duration
	var ok bool
	stored := c.stored(s, &key)
	s.value, left, ok = c.base().GetTTL(s.value, stored)
	if ok, err = c.decodeTo(&value, ok, s.value); ok {
		if c.filler.IsDue(left) {
			c.reload(ctx, s, stored, left, load)
		}
		return value, nil
	}
	var discarded bool
	if err != nil && !c.mayLoadOver(&discarded, stored, s.value, err) {
		return value, err
	}
	return c.loadMissing(ctx, strings.Clone(stored), discarded, load)
}

// mayLoadOver reports whether a load could replace bytes that did not decode. Unless they are
// another schema's it deletes them, but only once: after that the codec is at fault.
func (c *Keyed[K, V]) mayLoadOver(discarded *bool, stored string, data []byte, why error) bool {
	if errors.Is(why, wire.ErrOtherSchema) {
		return true
	}
	if *discarded || errors.Is(why, errNoCodec) {
		return false
	}
	*discarded = true
	c.discard(stored, data)
	return true
}

// discard deletes a key if it still has the same bytes.
func (c *Keyed[K, V]) discard(stored string, data []byte) {
	// The only error is ErrClosed, which a load will return too.
	c.base().Update(nil, stored, cache.Forever, func(now []byte, found bool) ([]byte, cache.Action) {
		if found && bytes.Equal(now, data) {
			return nil, cache.Remove
		}
		return nil, cache.Keep
	})
}

// loadMissing loads a key, which it keeps.
func (c *Keyed[K, V]) loadMissing(ctx context.Context, stored string, discarded bool, load func(context.Context, K) (V, time.Duration, error)) (value V, err error) {
	own := new(unencoded[V])
	loadBytes := c.encoding(own, load)
	for range fill.Rounds {
		data, err := c.filler.Load(ctx, stored, loadBytes)
		if isUnencoded(err) {
			if value, ok := own.take(err, stored); ok {
				return value, nil
			}
			break
		}
		if err != nil {
			return value, err
		}
		if value, err = c.decode(data); err == nil || !c.mayLoadOver(&discarded, stored, data, err) {
			return value, err
		}
	}
	var loaded V // which a loader that has outlasted the call may yet set
	err = c.filler.Alone(ctx, func(ctx context.Context) (err error) {
		key, _ := c.keyOf(stored)
		loaded, _, err = load(ctx, key)
		return err
	})
	if err != nil {
		return value, err
	}
	return loaded, nil
}

// reload is for a hit whose bytes, in s, are about to expire.
func (c *Keyed[K, V]) reload(ctx context.Context, s *scratch, stored string, left time.Duration, load func(context.Context, K) (V, time.Duration, error)) {
	s.key = append(s.key[:0], stored...) // so that the caller's key need not be on the heap
	if !c.filler.WantsReload(cache.Key(s.key), left) {
		return
	}
	old := bytes.Clone(s.value)
	c.filler.Reload(ctx, string(s.key), left, c.replacing(load, func(stored string) { c.discard(stored, old) }))
}

// Refresh calls load now, and waits until its value is stored, as [cache.Cache.Refresh]
// does. A value that cannot be encoded is an error, and removes the old one.
func (c *Keyed[K, V]) Refresh(ctx context.Context, key K, load func(ctx context.Context, key K) (V, time.Duration, error)) error {
	s := borrow()
	defer s.giveBack()
	err := c.base().Refresh(ctx, c.stored(s, &key), c.replacing(load, func(stored string) { c.bytes.Delete(stored) }))
	if isUnencoded(err) {
		return errors.Unwrap(err)
	}
	return err
}

// replacing is encoding for a load that makes the key's old value stale. It calls remove if the
// new one cannot be encoded.
func (c *Keyed[K, V]) replacing(load func(context.Context, K) (V, time.Duration, error), remove func(stored string)) fill.Func {
	own := new(unencoded[V])
	loadBytes := c.encoding(own, load)
	return func(ctx context.Context, stored string) ([]byte, time.Duration, error) {
		data, ttl, err := loadBytes(ctx, stored)
		if err == error(own) {
			remove(stored)
		}
		return data, ttl, err
	}
}

// encoding returns load as a loader of bytes. It puts a value that cannot be encoded in own,
// which is then its error.
func (c *Keyed[K, V]) encoding(own *unencoded[V], load func(context.Context, K) (V, time.Duration, error)) fill.Func {
	return func(ctx context.Context, stored string) ([]byte, time.Duration, error) {
		key, _ := c.keyOf(stored)
		value, ttl, err := load(ctx, key)
		if err != nil {
			return nil, 0, err
		}
		data, err := c.encodeLoaded(own, stored, value)
		return data, ttl, err
	}
}

// encodeLoaded returns bytes that may be kept. Its error is own if the fault is the value's.
func (c *Keyed[K, V]) encodeLoaded(own *unencoded[V], stored string, value V) ([]byte, error) {
	s := borrow()
	defer s.giveBack()
	data, err := c.encode(s, &value)
	if err == nil || errors.Is(err, errNoCodec) {
		return bytes.Clone(data), err
	}
	own.put(stored, value, err)
	return nil, own
}
