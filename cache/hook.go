package cache

import (
	"github.com/offheap/offheap/cache/internal/hook"
	"github.com/offheap/offheap/cache/internal/load"
)

func init() {
	hook.Loads = func(cache any) (*load.Group[string, []byte], load.Store[string, []byte]) {
		c := cache.(*Cache)
		return c.loads, cacheLoads{c}
	}
}
