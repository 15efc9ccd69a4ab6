// Package fill makes the loads of a typed view. They are the Cache's own, with all of their
// guarantees, but for one difference: an entry that was stored for another schema counts as
// missing, and the loaded value is stored beside it.
package fill

import (
	"context"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/internal/hook"
	"github.com/offheap/offheap/cache/internal/load"
)

// These are the loaders of bytes. The values that they give must be theirs to give away.
type (
	Func      = load.Func[string, []byte]
	BatchFunc = load.BatchFunc[string, []byte]
)

// A Filler loads keys into one Cache, for one codec. It keeps the keys that it is given, except
// in WantsReload. The zero Filler is that of a closed cache.
type Filler struct {
	group *load.Group[string, []byte]
	store load.Store[string, []byte]
}

// New returns a Filler. isForeign reports whether stored bytes are only for other schemas.
func New(c *cache.Cache, isForeign func(stored []byte) bool) Filler {
	group, plain := hook.Loads(c)
	return Filler{group, &besideStore{plain, c, isForeign}}
}

// IsDue reports whether a value with so much time left is within RefreshAhead of its end.
func (f *Filler) IsDue(left time.Duration) bool { return left < f.group.RefreshAhead() }

// WantsReload reports whether a hit on a value that is due should call Reload. It allocates nothing.
func (f *Filler) WantsReload(key string, left time.Duration) bool {
	return f.group.WantsReload(key, f.store.Hash(key), f.store.WholeHash(key), left)
}

// Reload starts a load in the background. The entry is not foreign, so the new value replaces
// those of all schemas. Beside them it would have their deadline.
func (f *Filler) Reload(ctx context.Context, key string, left time.Duration, load Func) {
	f.group.Reload(ctx, f.store, key, left, load)
}

// Load returns the value of a key that has missed. If the call has shared the load of another
// view, the value may be foreign. The caller must not change it.
func (f *Filler) Load(ctx context.Context, key string, load Func) ([]byte, error) {
	return f.group.Load(ctx, f.store, key, load)
}

// LoadBatch is Load for distinct keys. It calls got with the index and value of each that has one.
func (f *Filler) LoadBatch(ctx context.Context, keys []string, load BatchFunc, got func(int, []byte)) error {
	return f.group.LoadBatch(ctx, f.store, keys, load, got)
}

// Rounds yields once for each time that a call should try Load or LoadBatch, while they bring it
// only foreign values. After that it should use Alone. The pauses let a load that has its value
// finish storing it, since until then every caller is given that value.
func Rounds(yield func() bool) {
	for round := range 10 {
		if round >= 2 {
			time.Sleep(20 * time.Microsecond << round)
		}
		if !yield() {
			return
		}
	}
}

// Alone calls load as a loader is called, with its time limit and its statistics, but under a key
// that nobody else has. So no other call shares it, and nothing is stored.
func (f *Filler) Alone(ctx context.Context, load func(context.Context) error) error {
	key := strconv.FormatUint(rand.Uint64(), 36) + " " + strconv.FormatUint(rand.Uint64(), 36)
	_, err := f.group.Load(ctx, f.store, key, func(ctx context.Context, _ string) ([]byte, time.Duration, error) {
		return nil, 0, load(ctx)
	})
	return err
}
