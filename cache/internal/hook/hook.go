// Package hook shows package typed a part of a Cache that package cache does not export.
package hook

import (
	_ "sync/atomic" // lets the operations of the Group's instance inline

	"github.com/offheap/offheap/cache/internal/load"
)

// Loads returns the loads of c, and the store that they fill. c is a *cache.Cache, which
// this package cannot name: package cache imports it, to set this variable.
var Loads func(c any) (*load.Group[string, []byte], load.Store[string, []byte])
