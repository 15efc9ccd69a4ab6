//go:build (!amd64 && !arm64) || purego

package prefetch

import "unsafe"

func Line(unsafe.Pointer) {}
