package contender

import (
	"time"

	"github.com/coocood/freecache"
)

const freecacheMinimum = 512 << 10

// Freecache's budget is its 24-byte header, the key and the value for each
// entry. Its index is outside the budget. It reads the time on every call, so
// it gets its cached timer.
func init() {
	register(Contender{
		Name: "freecache",
		Role: Peer,
		Cache: func(s Spec) (Cache, error) {
			entry := freecache.ENTRY_HDR_SIZE + s.KeyBytes + s.ValueBytes
			size := max(s.Entries*entry, freecacheMinimum)
			if s.Budget != 0 {
				size = int(s.Budget)
			}
			var timer freecache.StoppableTimer = new(replayTimer)
			if !s.Replay {
				timer = freecache.NewCachedTimer()
			}
			return &freecacheCache{freecache.NewCacheCustomTimer(size, timer), timer, size / entry}, nil
		},
	})
}

type freecacheCache struct {
	c     *freecache.Cache
	timer freecache.StoppableTimer
	room  int
}

func (c *freecacheCache) Get(dst []byte, k string) ([]byte, bool) {
	v, err := c.c.GetWithBuf(view(k), dst)
	return v, err == nil
}

// Set ignores a refusal, which shows in the hit ratio.
func (c *freecacheCache) Set(k string, v []byte) { _ = c.c.Set(view(k), v, 0) }
func (c *freecacheCache) Room() int              { return c.room }
func (c *freecacheCache) Close() error           { c.timer.Stop(); return nil }

func (c *freecacheCache) SetTTL(k string, v []byte, ttl time.Duration) {
	_ = c.c.Set(view(k), v, int((ttl+time.Second-1)/time.Second))
}

// A replayTimer advances a second every 16 requests. Freecache keeps recency in
// whole seconds, so by the real clock a replay would reduce it to FIFO.
type replayTimer struct{ calls uint64 }

func (t *replayTimer) Now() uint32 { t.calls++; return uint32(t.calls / 16) }
func (t *replayTimer) Stop()       {}
