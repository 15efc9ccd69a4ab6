package contender

import "github.com/VictoriaMetrics/fastcache"

const (
	fastcacheHeader = 4         // bytes stored with each entry
	fastcacheChunk  = 64 << 10  // an entry is smaller than this
	fastcacheStep   = 512 << 16 // a chunk for each bucket; budgets round up to a multiple
	fastcacheStub   = 16        // the size of what SetBig stores under the key itself
)

// Fastcache's budget is its header, the key and the value for each entry. Its
// index is on the Go heap, outside the budget.
func init() {
	register(Contender{
		Name: "fastcache",
		Role: Peer,
		Cache: func(s Spec) (Cache, error) {
			if s.Budget != 0 {
				return &fastcacheAnySize{fastcacheCache{c: fastcache.New(int(s.Budget))}}, nil
			}
			entry := fastcacheHeader + s.KeyBytes + s.ValueBytes
			steps := (s.Entries*entry + fastcacheStep - 1) / fastcacheStep
			c := fastcacheCache{fastcache.New(s.Entries * entry), steps * fastcacheStep / entry}
			if entry >= fastcacheChunk {
				return &fastcacheAnySize{c}, nil
			}
			return &c, nil
		},
	})
}

type fastcacheCache struct {
	c    *fastcache.Cache
	room int
}

func (c *fastcacheCache) Get(dst []byte, k string) ([]byte, bool) { return c.c.HasGet(dst, view(k)) }
func (c *fastcacheCache) Set(k string, v []byte)                  { c.c.Set(view(k), v) }
func (c *fastcacheCache) Room() int                               { return c.room }
func (c *fastcacheCache) Close() error                            { c.c.Reset(); return nil }

// fastcacheAnySize uses SetBig for the values that Set would drop. It tells
// them apart by the size of their stub, so values of that size use it too.
type fastcacheAnySize struct{ fastcacheCache }

func (c *fastcacheAnySize) Get(dst []byte, k string) ([]byte, bool) {
	v, ok := c.c.HasGet(dst, view(k))
	if len(v) == fastcacheStub {
		v = c.c.GetBig(dst, view(k))
		ok = len(v) > 0
	}
	return v, ok
}

func (c *fastcacheAnySize) Set(k string, v []byte) {
	if len(v) == fastcacheStub || fastcacheHeader+len(k)+len(v) >= fastcacheChunk {
		c.c.SetBig(view(k), v)
	} else {
		c.c.Set(view(k), v)
	}
}
