//go:build !purego

package prefetch

import "unsafe"

//go:noescape
func Line(p unsafe.Pointer)
