package contender

import "github.com/offheap/offheap/cache"

// Tables of a smaller entry and of a larger one than the peers are given. They
// are compared with the same Tables of an earlier release.
func init() {
	registerWithPrevious(Contender{
		Name: "offheap-word",
		Role: Variant,
		Table: func(s Spec) (Table, error) {
			t, err := cache.NewTable(cache.TableOptions[uint64, uint64]{MaxEntries: s.Entries})
			return &wordTable{t}, err
		},
	})
	registerWithPrevious(Contender{
		Name: "offheap-wide",
		Role: Variant,
		Table: func(s Spec) (Table, error) {
			t, err := cache.NewTable(cache.TableOptions[[2]uint64, wideValue]{MaxEntries: s.Entries})
			return &wideTable{t}, err
		},
	})
}

type wordTable struct{ t *cache.Table[uint64, uint64] }

func (t *wordTable) Get(k Key) (uint64, bool) { return t.t.Get(k[0]) }
func (t *wordTable) Set(k Key, v uint64)      { _ = t.t.Set(k[0], v) }
func (t *wordTable) Close() error             { return t.t.Close() }

// A wideValue is 256 bytes. Its first and last words add up to the value, so
// that both ends are checked.
type wideValue [32]uint64

type wideTable struct {
	t *cache.Table[[2]uint64, wideValue]
}

func (t *wideTable) Get(k Key) (uint64, bool) {
	v, ok := t.t.Get([2]uint64{k[0], k[2]})
	return v[0] + v[31], ok
}

func (t *wideTable) Set(k Key, v uint64) {
	_ = t.t.Set([2]uint64{k[0], k[2]}, wideValue{0: v - k[1], 31: k[1]})
}

func (t *wideTable) Close() error { return t.t.Close() }
